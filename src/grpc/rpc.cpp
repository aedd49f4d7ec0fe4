#include "grpc/rpc.h"

#include "base/text.h"

namespace fleet::grpc {

namespace {

Error not_one_message() { return {"this call takes one whole message", "malformed"}; }

}  // namespace

Result<size_t> Rpc::length_in(std::string_view prefix) const {
  if (prefix[0] == 1) return Error{"compressed messages are not supported", "unimplemented"};
  if (prefix[0] != 0) return Error{"the message does not begin as gRPC's do", "malformed"};
  size_t length = 0;
  for (const unsigned char byte : prefix.substr(1)) length = length << 8 | byte;
  if (length <= max_message_bytes_) return length;
  return Error{cat("the message is over ", max_message_bytes_, " bytes"), "too_large"};
}

Result<> Rpc::receive(std::string_view bytes) {
  if (has_message_) return bytes.empty() ? Result<>() : not_one_message();
  input_ += bytes;
  std::string_view unread = input_;
  while (unread.size() >= kPrefixBytes) {
    const Result<size_t> length = length_in(unread.substr(0, kPrefixBytes));
    if (!length) return length.error();
    if (unread.size() < kPrefixBytes + *length) break;
    if (shape_ != Shape::pings) {
      has_message_ = true;
      return unread.size() == kPrefixBytes + *length ? Result<>() : not_one_message();
    }
    if (Result<> taken = handle(unread.substr(kPrefixBytes, *length)); !taken) return taken;
    unread.remove_prefix(kPrefixBytes + *length);
  }
  if (unread.size() < input_.size()) std::string(unread).swap(input_);
  return {};
}

Result<> Rpc::finish() {
  const std::string input = std::move(input_);
  if (shape_ == Shape::pings ? !input.empty() : !has_message_) return not_one_message();
  has_finished_ = true;
  if (shape_ == Shape::pings) {
    answer(SharedBytes(std::make_shared<std::string>()));
    return {};
  }
  const Result<> taken = handle(std::string_view(input).substr(kPrefixBytes));
  return failure_ ? *failure_ : taken;
}

void Rpc::answer(Result<SharedBytes> outcome) {
  has_answer_ = true;
  if (outcome) {
    message_ = std::move(*outcome);
  } else {
    failure_ = outcome.error();
  }
  tell(News::more_to_read);
}

void Rpc::tell(News news) const {
  if (const auto listener = on_news) listener(news);
}

size_t Rpc::read_answer(std::span<uint8_t> out) {
  if (!message_ && shape_ == Shape::feed) message_ = next_of_feed();
  if (!message_) return 0;
  const std::string& message = *message_;
  size_t count = 0;
  for (; sent_ < kPrefixBytes && count < out.size(); ++sent_) {
    out[count++] = static_cast<uint8_t>(uint64_t{message.size()} >> (8 * (kPrefixBytes - 1 - sent_)));
  }
  if (sent_ < kPrefixBytes) return count;
  const size_t copied =
      message.copy(reinterpret_cast<char*>(out.data()) + count, out.size() - count, sent_ - kPrefixBytes);
  sent_ += copied;
  if (sent_ == kPrefixBytes + message.size()) {
    message_.reset();
    sent_ = 0;
  }
  return count + copied;
}

// A feed has its own limit, and calls that have the same answer share its bytes.
size_t Rpc::held_bytes() const {
  return input_.size() + (message_ && shape_ != Shape::feed ? message_->size() / message_.use_count() : 0);
}

}  // namespace fleet::grpc
