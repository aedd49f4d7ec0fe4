#include "sdk_http/protocol.h"

// A watcher has nothing to say but ping and close.
#define CPPHTTPLIB_WEBSOCKET_MAX_PAYLOAD_LENGTH 65536
#include <httplib.h>

#include "base/text.h"
#include "io/loop.h"
#include "sdk_http/view_json.h"

namespace fleet::sdk_http {
namespace {

using Woken = Connection::Woken;

std::string result_of(const session::SharedView& view) { return cat(R"({"result":)", *json_of(view), "}"); }

// One request and its answer, as cpp-httplib wants to see a socket.
class Exchange final : public httplib::Stream {
 public:
  explicit Exchange(Connection& owner) : connection(owner), fences_at_start(owner.fences()) {}

  ssize_t read(char* out, size_t size) override {
    // A WebSocket must keep reading, or it answers no pings. So its views are sent while it waits to read.
    while (websocket != nullptr && !connection.has_input()) {
      while (const session::SharedView view = connection.watcher()->pop()) {
        if (!websocket->send(result_of(view)) || !connection.flush()) return -1;
      }
      const Woken woken = connection.await_client_or_watcher();
      if (woken == Woken::to_end) return -1;
      if (woken == Woken::by_client) break;
    }
    return static_cast<ssize_t>(connection.read(out, size));
  }

  ssize_t write(const char* bytes, size_t size) override {
    connection.write({bytes, size});
    return static_cast<ssize_t>(size);
  }

  bool is_readable() const override { return connection.has_input(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return connection.fd(); }
  time_t duration() const override { return 0; }

  Connection& connection;
  const uint64_t fences_at_start;
  httplib::Request* request = nullptr;
  httplib::ws::WebSocket* websocket = nullptr;
  bool read_whole = false;  // So the next request can be found.
  Task after_sending;
};

// cpp-httplib's handlers are not told which connection they serve, but each has its own thread.
thread_local Exchange* current = nullptr;

// One line to a write, since Unity parses each piece that it reads by itself.
bool stream_lines(Connection& connection, httplib::DataSink& sink) {
  while (connection.flush()) {
    if (const session::SharedView view = connection.watcher()->pop()) {
      const std::string line = result_of(view) + "\n";
      sink.write(line.data(), line.size());
      continue;
    }
    const Woken woken = connection.await_client_or_watcher();
    if (woken == Woken::to_end || (woken == Woken::by_client && !connection.await_input())) break;
    connection.discard_input();
  }
  if (connection.watcher()->is_cut_off()) return false;
  sink.done();
  return true;
}

// cpp-httplib parses and formats; waiting and routing are ours. Its keep-alive loop would poll every 10 ms and give
// up after 5 s or 100 requests, and its body reader refuses `curl -d` above 8 KB.
class Httplib final : private httplib::Server {
 public:
  explicit Httplib(sdk_http::Handler handler) : handler_(std::move(handler)) {
    svr_sock_ = 0;  // cpp-httplib ends every stream unless it seems to be listening.
    set_websocket_ping_interval(0);
    set_pre_routing_handler([this](const httplib::Request&, httplib::Response& out) { return route(*current, out); });
    WebSocket("/watch/:what", [](const httplib::Request&, httplib::ws::WebSocket& socket) {
      current->websocket = &socket;
      for (std::string ignored; socket.read(ignored) != httplib::ws::Fail;) ignored.clear();
      current->websocket = nullptr;
    });
    // cpp-httplib's own refusals have no body.
    set_error_handler([](const httplib::Request&, httplib::Response& out) {
      if (!out.body.empty()) return;
      out.set_content(refusal(out.status, cat("malformed HTTP: ", httplib::status_message(out.status))).body,
                      "application/json");
    });
    // cpp-httplib would hang up after every 404, and announce a keep-alive limit that we do not have.
    set_post_routing_handler([](const httplib::Request& in, httplib::Response& out) {
      out.headers.erase("Keep-Alive");
      if (current->read_whole && in.get_header_value("Connection") != "close") out.headers.erase("Connection");
    });
  }

  void serve(Connection& connection) {
    for (bool last = false; !last && connection.await_input() && !connection.is_cut();) {
      Exchange exchange(connection);
      current = &exchange;
      const bool answered = process_request(exchange, "", 0, "", 0, false, last, [](httplib::Request& in) {
        current->request = &in;
        in.ranges.clear();  // A Range header would cut the JSON short.
      });
      current = nullptr;
      if (connection.watcher() != nullptr && connection.watcher()->is_cut_off()) return;
      connection.flush();
      connection.become_idle(io::now());
      if (exchange.after_sending) exchange.after_sending();
      last = last || !answered || !exchange.read_whole || connection.watcher() != nullptr;
    }
    connection.linger();
  }

 private:
  static std::optional<Error> read_body(Exchange& exchange) {
    httplib::Request& in = *exchange.request;
    in.body_consumed_ = true;
    // With no framing there is no body. cpp-httplib would take the next request for one.
    if (!in.has_header("Content-Length") && !in.has_header("Transfer-Encoding")) return std::nullopt;
    int status = in.get_header_value_u64("Content-Length") > kMaxBodyBytes ? 413 : 400;
    const auto keep = [&](const char* bytes, size_t size, size_t, size_t) {
      in.body.append(bytes, size);
      return true;
    };
    if (status != 413 && httplib::detail::read_content(exchange, in, kMaxBodyBytes, status, nullptr, keep, false)) {
      return std::nullopt;
    }
    return status == 413 ? Error{cat("the body is over ", kMaxBodyBytes, " bytes"), "too_large"}
                         : Error{"the body is cut short or wrongly framed"};
  }

  HandlerResponse route(Exchange& exchange, httplib::Response& out) const {
    Connection& connection = exchange.connection;
    const httplib::Request& in = *exchange.request;
    std::optional<Error> bad_body = read_body(exchange);
    exchange.read_whole = !bad_body;
    connection.become_busy();
    const auto is_stale = [&] { return connection.is_stale(exchange.fences_at_start); };
    Response response = handler_({.method = in.method,
                                  .target = in.target,
                                  .body = in.body,
                                  .bad_body = std::move(bad_body),
                                  .is_stale = is_stale});
    exchange.after_sending = std::move(response.after_sending);
    out.status = response.status;
    const std::string content_type(response.content_type);
    if (!response.watcher) {
      out.set_content(std::move(response.body), content_type);
      return HandlerResponse::Handled;
    }
    connection.attach(std::move(response.watcher));
    if (httplib::detail::is_websocket_upgrade(in)) return HandlerResponse::Unhandled;
    out.set_chunked_content_provider(
        content_type, [&connection](size_t, httplib::DataSink& sink) { return stream_lines(connection, sink); });
    return HandlerResponse::Handled;
  }

  sdk_http::Handler handler_;
};

}  // namespace

Protocol make_protocol(Handler handler) {
  return std::bind_front(&Httplib::serve, std::make_shared<Httplib>(std::move(handler)));
}

}  // namespace fleet::sdk_http
