#include "net/websocket.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <list>

#include "base/text.h"
#include "net/stream.h"
#include "net/user_agent.h"

namespace fleet::net {
namespace {

namespace beast = boost::beast;
namespace websocket = beast::websocket;

constexpr Millis kCloseTimeout = 2s;
constexpr size_t kKeptBufferBytes = 4096;
constexpr std::string_view kPing;  // In the queue. No message is empty.

// Lives for as long as an operation is pending, which may be longer than its Handle.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(io::Loop& loop, Stream stream, size_t max_message_bytes)
      : socket_(std::move(stream)), deadline_(loop), max_message_bytes_(max_message_bytes) {
    socket_.read_message_max(0);  // We count for ourselves, to close with the same code however a message is cut up.
    socket_.auto_fragment(false);
  }

  void dial(const WebSocketDial& dial, std::function<void(int status, const std::string& problem)> done) {
    deadline_.after(dial.timeout, [this, done] {
      cut();
      done(0, "no answer in time");
    });
    const auto finish = [this, done = std::move(done)](SocketError error, int status, std::string_view advice = "") {
      if (!deadline_.armed()) return;
      deadline_.cancel();
      open_ = !error;
      done(status, error ? cat(error.message(), advice) : "");
    };
    socket_.set_option(websocket::stream_base::decorator([headers = dial.headers](websocket::request_type& request) {
      request.set(beast::http::field::user_agent, user_agent());
      for (const auto& [name, value] : headers) request.set(name, value);
    }));
    socket_.next_layer().be_a_link();
    socket_.next_layer().prefer_family(dial.preferred_family);
    socket_.next_layer().connect(
        dial.url.server, [self = shared_from_this(), url = dial.url, finish](SocketError error) {
          if (error) return finish(error, 0);
          const auto response = std::make_shared<websocket::response_type>();
          response->result(beast::http::status::unknown);
          self->socket_.async_handshake(*response, url.host_header(), url.target,
                                        [self, response, finish, tls = url.tls](SocketError failed) {
                                          if (failed == websocket::error::upgrade_declined) {
                                            return finish(failed, static_cast<int>(response->result_int()));
                                          }
                                          finish(failed, 0, tls ? "" : " (if it serves TLS, use https://)");
                                        });
        });
  }

  void accept(std::string request, std::string subprotocol) {
    if (!subprotocol.empty()) {
      socket_.set_option(
          websocket::stream_base::decorator([subprotocol = std::move(subprotocol)](websocket::response_type& response) {
            response.set("Sec-WebSocket-Protocol", subprotocol);
          }));
    }
    const auto bytes = std::make_shared<std::string>(std::move(request));
    socket_.async_accept(asio::buffer(*bytes), [self = shared_from_this(), bytes](SocketError error) {
      if (error) return self->ended(error);
      self->open_ = true;
      self->read();
      self->write_next();
    });
  }

  void start(MessageSocket::Events events) {
    events_ = std::move(events);
    socket_.control_callback([this](websocket::frame_type type, std::string_view) {
      if (listening_ && type != websocket::frame_type::close) events_.pulse(type == websocket::frame_type::pong);
    });
    if (open_) read();
  }

  void send(std::string message) {
    if (close_reason_) return;
    if (queued_bytes_ > kMaxQueuedBytes) return cut();
    queued_bytes_ += message.size();
    queue_.push_back(std::move(message));
    write_next();
  }

  void close(uint16_t code, const std::string& reason) {
    if (close_reason_) return;
    close_reason_ = websocket::close_reason(static_cast<websocket::close_code>(code), reason);
    deadline_.after(kCloseTimeout, [this] { cut(); });
    write_next();
  }

  void abandon() {
    listening_ = false;
    if (!close_reason_) cut();
  }

  size_t queued_bytes() const { return queued_bytes_; }

 private:
  void cut() { socket_.next_layer().close(); }

  void read() {
    socket_.async_read_some(buffer_, 0, [self = shared_from_this()](SocketError error, size_t) {
      if (error) return self->ended(error);
      self->deliver();
      self->read();
    });
  }

  void deliver() {
    if (buffer_.size() > max_message_bytes_) close(MessageSocket::too_big, "");
    if (!close_reason_ && !socket_.is_message_done()) return;
    if (!close_reason_ && listening_) {
      events_.message({static_cast<const char*>(buffer_.data().data()), buffer_.size()});
    }
    buffer_.clear();
    if (buffer_.capacity() > kKeptBufferBytes) buffer_.shrink_to_fit();
  }

  void write_next() {
    if (!open_ || writing_) return;
    const auto written = [self = shared_from_this()](SocketError error, size_t = 0) {
      self->writing_ = false;
      if (error) return self->cut();
      self->write_next();
    };
    writing_ = true;
    if (!queue_.empty() && queue_.front() == kPing) {
      queue_.pop_front();
      return socket_.async_ping({}, written);
    }
    if (!queue_.empty()) {
      return socket_.async_write(asio::buffer(queue_.front()), [this, written](SocketError error, size_t) {
        queued_bytes_ -= queue_.front().size();
        queue_.pop_front();
        written(error);
      });
    }
    if (close_reason_) return socket_.async_close(*close_reason_, [self = shared_from_this()](SocketError) {});
    writing_ = false;
  }

  void ended(SocketError error) {
    open_ = false;
    deadline_.cancel();
    cut();
    if (!listening_) return;
    listening_ = false;
    const websocket::close_reason& reason = close_reason_ ? *close_reason_ : socket_.reason();
    if (!reason) return events_.closed(MessageSocket::lost, error.message());
    events_.closed(reason.code, std::string(reason.reason.data(), reason.reason.size()));
  }

  websocket::stream<Stream, false> socket_;  // false: without compression's code and memory.
  Timer deadline_;
  const size_t max_message_bytes_;
  MessageSocket::Events events_;
  beast::flat_buffer buffer_;
  std::list<std::string> queue_;
  size_t queued_bytes_ = 0;
  std::optional<websocket::close_reason> close_reason_;  // Ours.
  bool open_ = false;
  bool listening_ = true;
  bool writing_ = false;
};

class Handle final : public MessageSocket {
 public:
  explicit Handle(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}
  ~Handle() override { connection_->abandon(); }

  void start(Events events) override { connection_->start(std::move(events)); }
  void send(std::string message) override { connection_->send(std::move(message)); }
  void ping() override { connection_->send(std::string(kPing)); }
  void close(Code code, const std::string& reason) override { connection_->close(code, reason); }
  size_t queued_bytes() const override { return connection_->queued_bytes(); }

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace

void dial_websocket(io::Loop& loop, const WebSocketDial& dial, std::function<void(Dialled)> done) {
  const auto connection = std::make_shared<Connection>(loop, Stream(asio::ip::tcp::socket(loop.context()), dial.tls),
                                                       dial.max_message_bytes);
  connection->dial(
      dial, [weak = std::weak_ptr(connection), done = std::move(done)](int status, const std::string& problem) {
        done(problem.empty() ? Dialled{std::make_unique<Handle>(weak.lock())} : Dialled{nullptr, status, problem});
      });
}

std::unique_ptr<MessageSocket> accept_websocket(io::Loop& loop, Stream stream, std::string request,
                                                std::string subprotocol, size_t max_message_bytes) {
  const auto connection = std::make_shared<Connection>(loop, std::move(stream), max_message_bytes);
  connection->accept(std::move(request), std::move(subprotocol));
  return std::make_unique<Handle>(connection);
}

}  // namespace fleet::net
