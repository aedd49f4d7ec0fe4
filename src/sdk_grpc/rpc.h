#pragma once

#include "sdk_grpc/methods.h"

namespace fleet::sdk_grpc {

inline constexpr size_t kMaxMessageBytes = 256 << 10;

// One call, from the bytes of its request to those of its answer: gRPC's framing, without HTTP/2.
class Rpc {
 public:
  static constexpr size_t kPrefixBytes = 5;  // Before each message: whether it is compressed, and its length.

  // After an error, call neither of these again.
  Result<> receive(const sdk::Call& call, std::string_view bytes);
  Result<> finish(const sdk::Call& call);  // Its request has ended. If this succeeds, there is an answer to read.

  size_t read_answer(std::span<uint8_t> out);  // 0 if there is no more for now.
  bool is_answered() const { return !reply_.watcher && !reply_.message; }

  const Method* method = nullptr;
  sdk::Watcher* watcher() const { return reply_.watcher.get(); }
  Task take_after_sending() { return std::exchange(reply_.after_sending, nullptr); }
  size_t held_bytes() const;

 private:
  std::string input_;
  bool has_message_ = false;
  Reply reply_;
  size_t sent_ = 0;  // Of the reply's message, with its prefix.
};

}  // namespace fleet::sdk_grpc
