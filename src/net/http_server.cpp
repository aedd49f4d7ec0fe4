#include "net/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/websocket/rfc6455.hpp>
#include <list>

#include "base/text.h"
#include "net/stream.h"

namespace fleet::net {

namespace http = boost::beast::http;
using boost::beast::buffers_to_string;

struct HttpServer::Shared {
  io::Loop& loop;
  TlsContext tls;
  size_t max_connections;
  Handlers handlers;
  log::OncePerMinute full;
  std::list<Session*> waiting;  // For a request, longest first.
  size_t sessions = 0;
  int answering = 0;
  bool draining = false;
  Task drained;
};

class HttpServer::Session final : public HttpExchange, public std::enable_shared_from_this<Session> {
 public:
  Session(std::shared_ptr<Shared> shared, asio::ip::tcp::socket socket)
      : shared_(std::move(shared)), stream_(std::in_place, std::move(socket), shared_->tls) {
    ++shared_->sessions;
  }
  ~Session() override { close(); }

  void start(const Task& finished_link) {
    set_waiting(true);
    allow(kRequestTimeout);
    if (finished_link) stream_->be_a_link();
    stream_->accept([self = shared_from_this(), finished_link](SocketError error) {
      if (finished_link) finished_link();
      if (!error) self->await_request(kRequestTimeout);
    });
  }

  void close() {
    if (closed_) return;
    closed_ = true;
    set_waiting(false);
    set_answering(false);
    deadline_.reset();
    --shared_->sessions;
    if (stream_) stream_->close();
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
  CertificateChain peer_certificates() const override { return stream_->peer_certificates(); }
  bool wants_websocket() const override { return boost::beast::websocket::is_upgrade(request()); }

  bool client_left() override { return closed_ || io::has_hung_up(stream_->socket().native_handle()); }

  void respond(HttpResponse response) override {
    const bool keep = parser_->is_done() && parser_->keep_alive() && !shared_->draining;
    response.headers.emplace_back("Content-Length", cat(response.body.size() + response.pieces.bytes));
    response.headers.emplace_back("Connection", keep ? "keep-alive" : "close");
    if (method() == "HEAD") response.body.clear();
    pieces_ = method() == "HEAD" ? HttpResponse::Pieces() : std::move(response.pieces);
    after_writing_ = [this, keep] { go_on_answering(keep); };
    write(std::move(response.body.insert(0, head(response))));
  }

  std::unique_ptr<MessageSocket> upgrade(size_t max_message_bytes) override {
    http::request_header<> essence;
    essence.target(target());
    for (const http::field name : {http::field::host, http::field::connection, http::field::upgrade,
                                   http::field::sec_websocket_key, http::field::sec_websocket_version}) {
      essence.set(name, request()[name].substr(0, 200));
    }
    std::string bytes = buffers_to_string(http::fields::writer(essence, 11, http::verb::get).get());
    // A browser that offers subprotocols must be told one.
    const std::string_view offers = header("Sec-WebSocket-Protocol");
    std::string first_offer(trim(offers.substr(0, offers.find(','))).substr(0, 200));
    auto socket = accept_websocket(shared_->loop, std::move(*stream_), std::move(bytes), std::move(first_offer),
                                   max_message_bytes);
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
    if (!piece.empty()) write(buffers_to_string(http::make_chunk(asio::buffer(piece))));
    return !closed_;
  }

  bool is_backed_up() const override { return !writing_.empty(); }

  void end_stream() override {
    after_writing_ = [this] { close(); };
    write(buffers_to_string(http::make_chunk_last()));
  }

 private:
  using Parser = http::request_parser<http::string_body>;

  const Parser::value_type& request() const { return parser_->get(); }

  static std::string head(const HttpResponse& response) {
    http::fields fields;
    if (!response.content_type.empty()) fields.insert(http::field::content_type, response.content_type);
    for (const auto& [name, value] : response.headers) fields.insert(name, value);
    return buffers_to_string(http::fields::writer(fields, 11, static_cast<unsigned>(response.status)).get());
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
    if (answering == answering_) return;
    answering_ = answering;
    shared_->answering += answering ? 1 : -1;
    if (shared_->answering == 0 && shared_->drained) std::exchange(shared_->drained, nullptr)();
  }

  void await_request(Millis timeout) {
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(UINT64_MAX);  // Until the headers are in.
    body_limit_ = 0;
    timed_bytes_ = 0;
    set_waiting(true);
    allow(timeout);
    if (buffer_.size() > 0) return read_request();
    stream_->async_read_some(buffer_.prepare(1024), [self = shared_from_this()](SocketError error, size_t count) {
      self->buffer_.commit(count);
      if (!error) self->read_request();
    });
  }

  void read_request() {
    allow(kRequestTimeout);
    read_more();
  }

  void read_more() {
    http::async_read_some(*stream_, buffer_, *parser_, [self = shared_from_this()](SocketError error, size_t) {
      if (!self->closed_) self->advance(error);
    });
  }

  void advance(SocketError error) {
    if (!error && parser_->is_header_done() && !parser_->is_done() && body_limit_ == 0) {
      parser_->body_limit(body_limit_ = shared_->handlers.body_limit(*this));
      if (parser_->content_length().value_or(0) > body_limit_) error = http::error::body_limit;
    }
    if (request().body().size() >= timed_bytes_ + kMaxBodyBytes) {
      timed_bytes_ = request().body().size();
      buffer_.reserve(kMaxBodyBytes);  // Beast reads no more than there is room for.
      allow(kRequestTimeout);
    }
    if (error == http::error::body_limit) return refuse(413, cat("the body is over ", body_limit_, " bytes"));
    if (error == http::error::header_limit) return refuse(431, cat("the headers are over ", kMaxHeaderBytes, " bytes"));
    if (error && error.category() == SocketError(http::error::bad_target).category()) {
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
      return write(head({.status = 100}));
    }
    read_more();
  }

  void go_on_answering(bool keep) {
    if (pieces_.bytes == 0) {
      pieces_.read = nullptr;
      set_answering(false);
      return keep ? await_request(kIdleTimeout) : linger();
    }
    pieces_.read([this, self = shared_from_this(), keep](std::string piece) {
      if (piece.empty()) return close();
      pieces_.bytes -= piece.size();
      after_writing_ = [this, keep] { go_on_answering(keep); };
      write(std::move(piece));
    });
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
    asio::async_write(*stream_, asio::buffer(writing_), [this, self = shared_from_this()](SocketError error, size_t) {
      if (error || closed_) return close();
      std::string().swap(writing_);
      deadline_->cancel();
      if (!pending_.empty()) return write_pending();
      if (after_writing_) std::exchange(after_writing_, nullptr)();
    });
  }

  // Closing with unread input would reset the connection, and the client might never see our answer.
  void linger() {
    SocketError ignored;
    stream_->socket().shutdown(asio::socket_base::shutdown_send, ignored);
    set_waiting(true);
    allow(2s);
    discard_input();
  }

  void discard_input() {
    buffer_.clear();
    stream_->async_read_some(buffer_.prepare(4096), [self = shared_from_this()](SocketError error, size_t) {
      if (error) return self->close();
      self->discard_input();
    });
  }

  std::shared_ptr<Shared> shared_;
  std::optional<Stream> stream_;
  std::optional<Timer> deadline_{std::in_place, shared_->loop};
  boost::beast::flat_buffer buffer_{kMaxHeaderBytes + kMaxBodyBytes};
  std::unique_ptr<Parser> parser_;
  size_t body_limit_ = 0;
  size_t timed_bytes_ = 0;  // Of the body, when its time last began.
  HttpResponse::Pieces pieces_;
  std::string pending_;
  std::string writing_;
  Task after_writing_;
  std::optional<std::list<Session*>::iterator> place_;
  bool answering_ = false;
  bool closed_ = false;
};

Result<std::unique_ptr<HttpServer>> HttpServer::open(io::Loop& loop, const HostPort& address, TlsContext tls,
                                                     size_t max_connections, Handlers handlers) {
  std::unique_ptr<HttpServer> server(new HttpServer);
  server->shared_ = std::make_shared<Shared>(Shared{loop, std::move(tls), max_connections, std::move(handlers)});
  HttpServer* self = server.get();
  server->handshakes_.emplace(loop, server->shared_->handlers.room_for_links,
                              [self](io::Fd socket, const Task& finished) {
                                if (self->make_room()) self->serve(std::move(socket), finished);
                              });
  auto listener = Listener::open(loop, address, [self](io::Fd socket) {
    if (!self->make_room()) return;
    if (self->shared_->tls) {
      self->handshakes_->enter(std::move(socket));
    } else {
      self->serve(std::move(socket), nullptr);
    }
  });
  if (!listener) return listener.error();
  server->listener_ = std::move(*listener);
  server->port_ = server->listener_->port();
  return server;
}

HttpServer::~HttpServer() { shared_->drained = nullptr; }

// So that silent clients cannot lock others out, whether before their handshake or after it.
bool HttpServer::make_room() {
  if (shared_->sessions + handshakes_->callers() < shared_->max_connections) return true;
  shared_->full.warn(shared_->loop.now(), "all ", shared_->max_connections,
                     " HTTP connections are open: closing the idlest");
  if (handshakes_->callers() + shared_->waiting.size() == 0) return false;
  if (handshakes_->callers() > shared_->waiting.size()) {
    handshakes_->drop_oldest_caller();
  } else {
    shared_->waiting.front()->close();
  }
  return true;
}

void HttpServer::serve(io::Fd socket, const Task& finished_link) {
  const auto protocol = listener_->family() == AF_INET ? asio::ip::tcp::v4() : asio::ip::tcp::v6();
  std::make_shared<Session>(shared_, asio::ip::tcp::socket(shared_->loop.context(), protocol, socket.release()))
      ->start(finished_link);
}

void HttpServer::set_tls(TlsContext tls) { shared_->tls = std::move(tls); }

void HttpServer::drain(Task drained) {
  listener_.reset();
  handshakes_.reset();
  shared_->draining = true;
  while (!shared_->waiting.empty()) shared_->waiting.front()->close();
  if (shared_->answering == 0) return drained();
  shared_->drained = std::move(drained);
}

}  // namespace fleet::net
