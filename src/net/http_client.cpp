#include "net/http_client.h"

#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/text.h"
#include "io/fd.h"
#include "net/stream.h"
#include "net/user_agent.h"

namespace fleet::net {

namespace {

namespace http = boost::beast::http;

constexpr size_t kPieceBytes = 64 << 10;
constexpr Millis kKeptWhileIdle = 3s;  // Less than servers keep one, so that it is not closed under a request.

std::string head_of(const HttpRequest& request, const Url& server) {
  http::request_header<> head;
  head.method_string(request.method);
  head.target(request.target.empty() ? "/" : request.target);
  head.set(http::field::host, server.host_header());
  head.set(http::field::user_agent, user_agent());
  for (const auto& [name, value] : request.headers) head.set(name, value);
  if (request.method != "GET") {
    head.set(http::field::content_length, cat(request.file ? request.file->size : request.body.size()));
  }
  if (request.max_answer_bytes == 0) head.set(http::field::connection, "close");
  const http::fields::writer writer(head, head.version(), head.method());
  return boost::beast::buffers_to_string(writer.get());
}

}  // namespace

// One connection. It lives for as long as an operation is pending, which may be longer than its client.
class HttpClient::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(io::Loop& loop, const TlsContext& tls)
      : stream_(asio::ip::tcp::socket(loop.context()), tls), timer_(loop) {}

  bool is_busy() const { return done_ != nullptr; }
  bool is_kept() const { return is_open_ && !is_busy(); }

  void send(const Url& server, HttpRequest request, Done done) {
    piece_ = head_of(request, server) + request.body;
    request_ = std::move(request);
    done_ = std::move(done);
    offset_ = 0;
    expect_progress();
    const auto begin = [self = shared_from_this()](SocketError error) {
      if (!self->is_busy()) return;
      if (error) return self->finish(Error{error.message()});
      self->is_open_ = true;
      self->begin_answer();  // At once: a server may refuse before it has read the body.
      self->write_piece();
    };
    if (is_open_) {
      begin({});
    } else {
      stream_.connect(server.server, begin);
    }
  }

  void close() {
    done_ = nullptr;
    is_open_ = false;
    timer_.cancel();
    stream_.close();
  }

 private:
  uint64_t unread_bytes() const { return request_.file ? request_.file->size - offset_ : 0; }

  void expect_progress() {
    timer_.after(request_.timeout, [this] { finish(Error{"the target stalled"}); });
  }

  void write_piece() {
    is_writing_ = true;
    asio::async_write(stream_, asio::buffer(piece_), [this, self = shared_from_this()](SocketError error, size_t) {
      if (error || !is_busy()) return;  // The reader gets the answer, or the cause.
      is_writing_ = false;
      next_piece();
    });
  }

  void next_piece() {
    expect_progress();
    piece_.resize(std::min<uint64_t>(kPieceBytes, unread_bytes()));
    if (piece_.empty()) return;
    if (const Millis wait = request_.file->pace(piece_.size()); wait > 0ms) {
      return timer_.after(wait, [this] { next_piece(); });
    }
    const ssize_t count =
        pread(request_.file->fd, piece_.data(), piece_.size(), static_cast<off_t>(request_.file->offset + offset_));
    if (count <= 0) return finish(count < 0 ? io::system_error("cannot read the file") : Error{"the file shrank"});
    piece_.resize(static_cast<size_t>(count));
    offset_ += piece_.size();
    write_piece();
  }

  void begin_answer() {
    parser_ = std::make_unique<http::response_parser<http::string_body>>();
    parser_->skip(request_.max_answer_bytes == 0);
    if (request_.max_answer_bytes > 0) parser_->body_limit(request_.max_answer_bytes);
    read();
  }

  void read() {
    buffer_.reserve(request_.max_answer_bytes == 0 ? 0 : kPieceBytes);  // Beast reads no more than there is room for.
    http::async_read_some(stream_, buffer_, *parser_, [this, self = shared_from_this()](SocketError error, size_t) {
      if (!is_busy()) return;
      if (error) return finish(Error{error.message()});
      take_answer();
    });
  }

  void take_answer() {
    auto& message = parser_->get();
    HttpAnswer answer{static_cast<int>(message.result_int())};
    if (answer.status < 200) return begin_answer();
    if (answer.ok() && unread_bytes() > 0) return finish(Error{"the target answered before it had the file"});
    if (answer.ok() && request_.stream) {
      parser_->body_limit(boost::none);
      request_.stream(std::exchange(message.body(), {}));
      if (!is_busy()) return;
    }
    if (!parser_->is_done()) {
      expect_progress();
      return read();
    }
    answer.body = std::move(message.body());
    answer.etag = message[http::field::etag];
    answer.retry_after =
        Seconds(std::clamp<int64_t>(parse_integer(message[http::field::retry_after]).value_or(0), 0, 3600));
    const bool is_clean = !is_writing_ && unread_bytes() == 0 && request_.max_answer_bytes > 0;
    finish(std::move(answer), is_clean && message.keep_alive());
  }

  void finish(Result<HttpAnswer> result, bool keeps_connection = false) {
    const auto self = shared_from_this();
    const Done done = std::exchange(done_, nullptr);
    if (keeps_connection) {
      timer_.after(kKeptWhileIdle, [this] { close(); });
    } else {
      close();
    }
    done(std::move(result));
  }

  Stream stream_;
  Timer timer_;
  HttpRequest request_;
  Done done_;
  std::string piece_;
  uint64_t offset_ = 0;
  bool is_open_ = false;
  bool is_writing_ = false;
  boost::beast::flat_buffer buffer_;
  std::unique_ptr<http::response_parser<http::string_body>> parser_;
};

void HttpClient::send(HttpRequest request, Done done) {
  if (!connection_ || !connection_->is_kept()) {
    drop();
    connection_ = std::make_shared<Connection>(loop_, tls_);
  }
  connection_->send(server_, std::move(request), std::move(done));
}

void HttpClient::drop() {
  if (connection_) std::exchange(connection_, nullptr)->close();
}

bool HttpClient::is_busy() const { return connection_ && connection_->is_busy(); }

}  // namespace fleet::net
