#include "net/http_server.h"

#include <poll.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/websocket/rfc6455.hpp>
#include <charconv>
#include <list>

#include "base/text.h"
#include "net/stream.h"

namespace fleet::net {

namespace http = boost::beast::http;

struct HttpServer::Shared {
  io::Loop& loop;
  TlsContext tls;
  size_t max_connections;
  Handlers handlers;
  log::Occasional full;
  std::list<Session*> waiting;  // For a request, longest first.
  size_t sessions = 0;
  size_t answering = 0;
  bool draining = false;
  bool is_greeting = false;
  Task drained;
  std::list<std::shared_ptr<Session>> greeting;  // Those whose TLS handshake waits for its turn.
};

class HttpServer::Session final : public HttpExchange, public std::enable_shared_from_this<Session> {
 public:
  Session(std::shared_ptr<Shared> shared, asio::ip::tcp::socket socket)
      : shared_(std::move(shared)), stream_(std::in_place, std::move(socket), shared_->tls) {
    ++shared_->sessions;
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override { close(); }

  void start() {
    set_waiting(true);
    allow(kRequestTimeout);
    if (!shared_->tls) return shake_hands();
    stream_->socket().async_wait(asio::socket_base::wait_read, [self = shared_from_this()](ErrorCode error) {
      if (error || self->closed_) return;
      self->turn_ = self->shared_->greeting.insert(self->shared_->greeting.end(), self);
      if (!std::exchange(self->shared_->is_greeting, true)) greet_soon(self->shared_);
    });
  }

  void close() {
    if (std::exchange(closed_, true)) return;
    set_waiting(false);
    set_answering(false);
    deadline_.reset();
    --shared_->sessions;
    if (stream_) stream_->close();
    // Later, since the line may hold the last reference.
    if (turn_) shared_->loop.post([leaving = leave_line()] {});
  }

  std::string_view method() const override { return request().method_string(); }
  std::string_view target() const override { return request().target(); }
  std::string_view header(std::string_view name) const override { return request()[name]; }
  std::string list_header(std::string_view name) const override {
    std::string all;
    for (auto [field, end] = request().equal_range(name); field != end; ++field) {
      all += cat(all.empty() ? "" : ",", std::string_view(field->value()));
    }
    return all;
  }
  const std::string& body() const override { return request().body(); }
  std::string peer_address() override { return stream_->peer_address(); }
  bool wants_websocket() const override { return boost::beast::websocket::is_upgrade(request()); }

  // Asked of the kernel: after a pause, the loop has requests to read before it gets to the news that their clients
  // left.
  bool client_left() override {
    if (closed_) return true;
    pollfd check{stream_->socket().native_handle(), POLLRDHUP, 0};
    return poll(&check, 1, 0) > 0;
  }

  void respond(HttpResponse response) override {
    const bool keep = parser_->is_done() && parser_->keep_alive() && !shared_->draining;
    response.headers.emplace_back("Content-Length", cat(response.body.size()));
    response.headers.emplace_back("Connection", keep ? "keep-alive" : "close");
    after_writing_ = [this, keep] {
      set_answering(false);
      keep ? await_request(kIdleTimeout) : linger();
    };
    write(head(response) + (method() == "HEAD" ? "" : response.body));
  }

  std::unique_ptr<MessageSocket> upgrade(size_t max_message_bytes) override {
    std::string bytes = cat("GET ", target(), " HTTP/1.1\r\n");
    for (const std::string_view name :
         {"Host", "Connection", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version"}) {
      bytes += cat(name, ": ", header(name).substr(0, 200), "\r\n");
    }
    // A browser that offers subprotocols must be told one.
    const std::string_view offers = header("Sec-WebSocket-Protocol");
    std::string first_offer(trim(offers.substr(0, offers.find(','))).substr(0, 200));
    auto socket =
        accept_websocket(shared_->loop, std::move(*stream_), bytes + "\r\n", std::move(first_offer), max_message_bytes);
    stream_.reset();
    close();
    return socket;
  }

  void begin_stream(std::string_view content_type) override {
    write(head({200, content_type, "", {{"Transfer-Encoding", "chunked"}, {"Connection", "close"}}}));
    set_answering(false);  // It may never end, so a drain does not wait for it.
    discard_input();
  }

  bool stream(std::string_view piece) override {
    if (pending_.size() > kMaxQueuedBytes) close();
    if (!piece.empty()) {
      std::array<char, 16> size{};
      const std::string_view digits(size.data(), std::to_chars(size.begin(), size.end(), piece.size(), 16).ptr);
      write(cat(digits, "\r\n", piece, "\r\n"));
    }
    return !closed_;
  }

  bool is_backed_up() const override { return !writing_.empty(); }

  void end_stream() override {
    after_writing_ = [this] { close(); };
    write("0\r\n\r\n");
  }

 private:
  using Parser = http::request_parser<http::string_body>;

  const Parser::value_type& request() const { return parser_->get(); }

  void shake_hands() {
    stream_->accept([self = shared_from_this()](ErrorCode error) {
      if (!error) self->await_request(kRequestTimeout);
    });
  }

  std::shared_ptr<Session> leave_line() {
    std::shared_ptr<Session> self = shared_from_this();
    if (turn_) shared_->greeting.erase(*turn_);
    turn_.reset();
    return self;
  }

  // A handshake costs as much as twenty requests, so the loop does one for each of its turns. The newest goes first: in
  // a crowd the oldest are about to give up, and a health check should not wait behind them.
  static void greet_soon(const std::shared_ptr<Shared>& shared) {
    shared->loop.post([shared] {
      shared->is_greeting = !shared->greeting.empty();
      if (!shared->is_greeting) return;
      const std::shared_ptr<Session> newest = shared->greeting.back()->leave_line();
      newest->client_left() ? newest->close() : newest->shake_hands();
      greet_soon(shared);
    });
  }

  static std::string head(const HttpResponse& response) {
    const auto status = static_cast<http::status>(response.status);
    std::string text = cat("HTTP/1.1 ", response.status, " ", http::obsolete_reason(status), "\r\n");
    if (!response.content_type.empty()) text += cat("Content-Type: ", response.content_type, "\r\n");
    for (const auto& [name, value] : response.headers) text += cat(name, ": ", value, "\r\n");
    return text + "\r\n";
  }

  void allow(Millis time) {
    if (deadline_) deadline_->after(time, [this] { close(); });
  }

  void set_waiting(bool waiting) {
    if (place_) shared_->waiting.erase(*place_);
    place_.reset();
    if (waiting && !closed_) place_ = shared_->waiting.insert(shared_->waiting.end(), this);
  }

  void set_answering(bool answering) {
    if (std::exchange(answering_, answering) == answering) return;
    answering ? ++shared_->answering : --shared_->answering;
    if (shared_->answering == 0 && shared_->drained) std::exchange(shared_->drained, nullptr)();
  }

  void await_request(Millis patience) {
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(UINT64_MAX);  // Until the headers are in.
    body_limit_ = 0;
    set_waiting(true);
    allow(patience);
    if (buffer_.size() > 0) return read_request();
    stream_->async_read_some(buffer_.prepare(1024), [self = shared_from_this()](ErrorCode error, size_t count) {
      self->buffer_.commit(count);
      if (!error) self->read_request();
    });
  }

  void read_request() {
    allow(kRequestTimeout);
    read_more();
  }

  void read_more() {
    http::async_read_some(*stream_, buffer_, *parser_, [self = shared_from_this()](ErrorCode error, size_t) {
      if (!self->closed_) self->advance(error);
    });
  }

  void advance(ErrorCode error) {
    if (!error && parser_->is_header_done() && !parser_->is_done() && body_limit_ == 0) {
      parser_->body_limit(body_limit_ = shared_->handlers.body_limit(*this));
      if (parser_->content_length().value_or(0) > body_limit_) error = http::error::body_limit;
    }
    if (error == http::error::body_limit) return refuse(413, cat("the body is over ", body_limit_, " bytes"));
    if (error == http::error::header_limit) return refuse(431, cat("the headers are over ", kMaxHeaderBytes, " bytes"));
    if (error && error.category() == ErrorCode(http::error::bad_target).category()) {
      return refuse(400, cat("malformed HTTP: ", error.message()));
    }
    if (error) return close();
    if (parser_->is_done()) {
      set_waiting(false);
      set_answering(true);
      deadline_->cancel();
      return shared_->handlers.request(shared_from_this());
    }
    if (parser_->is_header_done() && header("Expect") == "100-continue") {
      parser_->get().erase(http::field::expect);
      after_writing_ = [this] { read_request(); };
      return write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    read_more();
  }

  void refuse(int status, const std::string& message) { respond(shared_->handlers.refusal(status, message)); }

  void write(std::string bytes) {
    if (closed_) return;
    pending_ = pending_.empty() ? std::move(bytes) : std::move(pending_) + bytes;
    if (writing_.empty()) write_pending();
  }

  void write_pending() {
    writing_ = std::exchange(pending_, {});
    allow(kWriteTimeout);
    asio::async_write(*stream_, asio::buffer(writing_), [this, self = shared_from_this()](ErrorCode error, size_t) {
      if (error || closed_) return close();
      std::string().swap(writing_);
      deadline_->cancel();
      if (!pending_.empty()) return write_pending();
      if (after_writing_) std::exchange(after_writing_, nullptr)();
    });
  }

  // Closing with unread input would reset the connection, and the client might never see our answer.
  void linger() {
    ErrorCode ignored;
    stream_->socket().shutdown(asio::socket_base::shutdown_send, ignored);
    set_waiting(true);
    allow(2s);
    discard_input();
  }

  void discard_input() {
    buffer_.clear();
    stream_->async_read_some(buffer_.prepare(4096), [self = shared_from_this()](ErrorCode error, size_t) {
      error ? self->close() : self->discard_input();
    });
  }

  std::shared_ptr<Shared> shared_;
  std::optional<Stream> stream_;
  std::optional<Timer> deadline_{std::in_place, shared_->loop};
  boost::beast::flat_buffer buffer_{kMaxHeaderBytes + kMaxBodyBytes};
  std::unique_ptr<Parser> parser_;
  size_t body_limit_ = 0;
  std::string pending_;
  std::string writing_;
  Task after_writing_;
  std::optional<std::list<Session*>::iterator> place_;
  std::optional<std::list<std::shared_ptr<Session>>::iterator> turn_;
  bool answering_ = false;
  bool closed_ = false;
};

Result<std::unique_ptr<HttpServer>> HttpServer::open(io::Loop& loop, const HostPort& address, TlsContext tls,
                                                     size_t max_connections, Handlers handlers) {
  std::unique_ptr<HttpServer> server(new HttpServer);
  server->shared_ = std::make_shared<Shared>(Shared{loop, std::move(tls), max_connections, std::move(handlers)});
  auto listener = Listener::open(loop, address, [self = server.get()](io::Fd accepted) {
    Shared& shared = *self->shared_;
    if (shared.sessions >= shared.max_connections) {
      shared.full.warn(shared.loop.now(), "all ", shared.max_connections,
                       " HTTP connections are open: closing the idlest");
      if (shared.waiting.empty()) return;
      shared.waiting.front()->close();  // So that silent clients cannot lock others out.
    }
    const auto protocol = self->listener_->family() == AF_INET ? asio::ip::tcp::v4() : asio::ip::tcp::v6();
    std::make_shared<Session>(self->shared_, asio::ip::tcp::socket(shared.loop.context(), protocol, accepted.release()))
        ->start();
  });
  if (!listener) return listener.error();
  server->listener_ = std::move(*listener);
  server->port_ = server->listener_->port();
  return server;
}

HttpServer::~HttpServer() {
  shared_->drained = nullptr;
  while (!shared_->greeting.empty()) shared_->greeting.back()->close();
}

void HttpServer::set_tls(TlsContext tls) { shared_->tls = std::move(tls); }

void HttpServer::drain(Task drained) {
  listener_.reset();
  shared_->draining = true;
  while (!shared_->waiting.empty()) shared_->waiting.front()->close();
  if (shared_->answering == 0) return drained();
  shared_->drained = std::move(drained);
}

}  // namespace fleet::net
