#pragma once

#include <functional>
#include <memory>
#include <span>

#include "base/result.h"
#include "base/scheduler.h"

namespace fleet::grpc {

using SharedBytes = std::shared_ptr<const std::string>;

// One call, from the bytes of its request to those of its answer: gRPC's framing, without HTTP/2. A service derives
// from it to say what the messages mean.
class Rpc {
 public:
  static constexpr size_t kPrefixBytes = 5;  // Before each message: whether it is compressed, and its length.

  // `pings` takes any number of messages, and answers once, at their end. `feed` takes one, and answers without end.
  enum class Shape : uint8_t { unary, pings, feed };
  enum class News : uint8_t { more_to_read, cut_off };

  Rpc(Shape shape, size_t max_message_bytes) : shape_(shape), max_message_bytes_(max_message_bytes) {}
  Rpc(const Rpc&) = delete;
  Rpc& operator=(const Rpc&) = delete;
  virtual ~Rpc() = default;

  // After an error, call neither of these again.
  Result<> receive(std::string_view bytes);
  Result<> finish();  // Its request has ended. If this succeeds, there is an answer to read, now or after some news.

  size_t read_answer(std::span<uint8_t> out);  // 0 if there is no more for now.
  bool is_answered() const { return has_answer_ && !message_; }
  bool is_at_work() const { return has_finished_ && !has_answer_; }
  const std::optional<Error>& failure() const { return failure_; }

  Shape shape() const { return shape_; }
  size_t held_bytes() const;
  virtual void fence() {}  // The process that began the call has ended.

  std::function<void(News)> on_news;  // It may destroy the call.
  Task after_sending;

 protected:
  virtual Result<> handle(std::string_view message) = 0;  // A unary call then gets answer(), at once or later.
  virtual SharedBytes next_of_feed() { return nullptr; }

  void answer(Result<SharedBytes> outcome);
  void tell(News news) const;

 private:
  Result<size_t> length_in(std::string_view prefix) const;

  const Shape shape_;
  const size_t max_message_bytes_;
  std::string input_;
  bool has_message_ = false;
  bool has_finished_ = false;
  bool has_answer_ = false;
  std::optional<Error> failure_;
  SharedBytes message_;  // That is being sent.
  size_t sent_ = 0;      // Of it, with its prefix.
};

}  // namespace fleet::grpc
