#include "sdk_grpc/rpc.h"

#include "base/text.h"

namespace fleet::sdk_grpc {

namespace {

Result<size_t> length_in(std::string_view prefix) {
  if (prefix[0] == 1) return Error{"compressed messages are not supported", "unimplemented"};
  if (prefix[0] != 0) return Error{"the message does not begin as gRPC's do", "malformed"};
  size_t length = 0;
  for (const unsigned char byte : prefix.substr(1)) length = length << 8 | byte;
  if (length <= kMaxMessageBytes) return length;
  return Error{cat("the message is over ", kMaxMessageBytes, " bytes"), "too_large"};
}

Error not_one_message() { return {"this call takes one whole message", "malformed"}; }

}  // namespace

Result<> Rpc::receive(const sdk::Call& call, std::string_view bytes) {
  if (has_message_) return bytes.empty() ? Result<>() : not_one_message();
  input_ += bytes;
  std::string_view unread = input_;
  while (unread.size() >= kPrefixBytes) {
    const Result<size_t> length = length_in(unread.substr(0, kPrefixBytes));
    if (!length) return length.error();
    if (unread.size() < kPrefixBytes + *length) break;
    if (method->shape != Shape::pings) {
      has_message_ = true;
      return unread.size() == kPrefixBytes + *length ? Result<>() : not_one_message();
    }
    const Result<Reply> taken = invoke(*method, call, unread.substr(kPrefixBytes, *length));
    if (!taken) return taken.error();
    unread.remove_prefix(kPrefixBytes + *length);
  }
  if (unread.size() < input_.size()) std::string(unread).swap(input_);
  return {};
}

Result<> Rpc::finish(const sdk::Call& call) {
  const std::string input = std::move(input_);
  if (method->shape == Shape::pings ? !input.empty() : !has_message_) return not_one_message();
  if (method->shape == Shape::pings) {
    reply_.message = std::make_shared<std::string>();
    return {};
  }
  Result<Reply> reply = invoke(*method, call, std::string_view(input).substr(kPrefixBytes));
  if (!reply) return reply.error();
  reply_ = std::move(*reply);
  return {};
}

size_t Rpc::read_answer(std::span<uint8_t> out) {
  if (!reply_.message && reply_.watcher) {
    if (const session::SharedView view = reply_.watcher->pop()) reply_.message = message_of(view);
  }
  if (!reply_.message) return 0;
  const std::string& message = *reply_.message;
  size_t count = 0;
  for (; sent_ < kPrefixBytes && count < out.size(); ++sent_) {
    out[count++] = static_cast<uint8_t>(uint64_t{message.size()} >> (8 * (kPrefixBytes - 1 - sent_)));
  }
  if (sent_ < kPrefixBytes) return count;
  const size_t copied =
      message.copy(reinterpret_cast<char*>(out.data()) + count, out.size() - count, sent_ - kPrefixBytes);
  sent_ += copied;
  if (sent_ == kPrefixBytes + message.size()) {
    reply_.message.reset();
    sent_ = 0;
  }
  return count + copied;
}

// A watcher has its own limit, and calls for the same view share its bytes.
size_t Rpc::held_bytes() const {
  const bool has_answer = reply_.message && !reply_.watcher;
  return input_.size() + (has_answer ? reply_.message->size() / reply_.message.use_count() : 0);
}

}  // namespace fleet::sdk_grpc
