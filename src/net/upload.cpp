#include "net/upload.h"

#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>

#include "base/text.h"
#include "io/fd.h"
#include "net/stream.h"

namespace fleet::net {
namespace {

namespace http = boost::beast::http;

constexpr size_t kPieceBytes = 64 << 10;
constexpr Millis kStallTimeout = 60s;

class Post : public std::enable_shared_from_this<Post> {
 public:
  Post(io::Loop& loop, Upload upload, std::function<void(Result<int>)> done)
      : upload_(std::move(upload)),
        stream_(asio::ip::tcp::socket(loop.context()), upload_.tls),
        timer_(loop),
        done_(std::move(done)) {}

  void start() {
    piece_ = cat("POST ", upload_.url.target.empty() ? "/" : upload_.url.target,
                 " HTTP/1.1\r\nHost: ", upload_.url.host_header(), "\r\nContent-Length: ", upload_.size,
                 "\r\nConnection: close\r\n");
    for (const auto& [name, value] : upload_.headers) piece_ += cat(name, ": ", value, "\r\n");
    piece_ += "\r\n";
    expect_progress();
    stream_.connect(upload_.url.server, [self = shared_from_this()](ErrorCode error) {
      if (error) return self->finish(Error{error.message()});
      self->read_answer();  // At once: a target may refuse before it has read the body.
      self->write_piece();
    });
  }

 private:
  void expect_progress() {
    timer_.after(kStallTimeout, [this] { finish(Error{"the target stalled"}); });
  }

  void write_piece() {
    expect_progress();
    asio::async_write(stream_, asio::buffer(piece_), [self = shared_from_this()](ErrorCode error, size_t) {
      if (!error && self->done_) self->next_piece();  // After an error, the reader gets the answer or the cause.
    });
  }

  void next_piece() {
    piece_.resize(std::min<uint64_t>(kPieceBytes, upload_.size - offset_));
    if (piece_.empty()) return expect_progress();
    if (const Millis wait = upload_.pace(piece_.size()); wait > 0ms) {
      return timer_.after(wait, [this] { next_piece(); });
    }
    const ssize_t count = pread(upload_.file, piece_.data(), piece_.size(), static_cast<off_t>(offset_));
    if (count <= 0) return finish(count < 0 ? io::system_error("cannot read the file") : Error{"the file shrank"});
    piece_.resize(static_cast<size_t>(count));
    offset_ += piece_.size();
    write_piece();
  }

  void read_answer() {
    parser_ = std::make_unique<http::response_parser<http::empty_body>>();
    parser_->skip(true);
    http::async_read_some(stream_, buffer_, *parser_, [this, self = shared_from_this()](ErrorCode error, size_t) {
      if (error) return finish(Error{error.message()});
      const auto status = static_cast<int>(parser_->get().result_int());
      if (status < 200) return read_answer();
      if (status < 300 && offset_ < upload_.size) return finish(Error{"the target answered before it had the file"});
      finish(status);
    });
  }

  void finish(Result<int> result) {
    timer_.cancel();
    stream_.close();
    if (done_) std::exchange(done_, nullptr)(std::move(result));
  }

  Upload upload_;
  Stream stream_;
  Timer timer_;
  std::function<void(Result<int>)> done_;
  std::string piece_;
  uint64_t offset_ = 0;
  boost::beast::flat_buffer buffer_;
  std::unique_ptr<http::response_parser<http::empty_body>> parser_;
};

}  // namespace

void post_file(io::Loop& loop, Upload upload, std::function<void(Result<int>)> done) {
  std::make_shared<Post>(loop, std::move(upload), std::move(done))->start();
}

}  // namespace fleet::net
