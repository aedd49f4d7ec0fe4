#pragma once

#include <map>

#include "io/loop.h"
#include "sdk_grpc/rpc.h"

struct nghttp2_session;

namespace fleet::sdk_grpc {

// What every connection serves.
struct Host {
  io::Loop& loop;
  const session::Access& access;
  sdk::Watchers& watchers;
  Task count_call = [] {};
};

// One client's HTTP/2, as bytes in and bytes out. Nothing in it times out: most SDKs never reopen a stream.
class Session {
 public:
  static constexpr uint32_t kMaxStreams = 256;
  static constexpr size_t kMaxLasting = kMaxStreams / 2;  // Watches and pings, which must leave room for calls.
  static constexpr size_t kMaxHeldBytes = 2 << 20;        // Of half-sent requests and unread answers.

  // `woken`: there is output that no input caused. It may destroy the session.
  Session(const Host& host, Task woken);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Result<> receive(std::string_view bytes);  // After an error, close.
  void write_to(std::string& out, size_t enough);
  void all_sent();  // What write_to() gave has left.

  void fence();  // Makes stale the calls that have begun.
  bool is_over() const;
  size_t lasting() const;

 private:
  struct Stream {
    Rpc rpc;
    std::optional<io::FdWatch> wake;
    bool is_grpc = false;
    bool is_refused = false;
    bool is_stale = false;
  };
  struct Callbacks;

  Stream* find(int32_t id);
  sdk::Call call_for(const Stream& stream) const;
  Result<> admit(const Stream& stream) const;
  Result<> check_room() const;
  void take(int32_t id, std::string_view bytes);
  void finish(int32_t id, Stream& stream);
  void refuse(int32_t id, Stream& stream, const Error& error);
  void follow(int32_t id, Stream& stream);

  const Host& host_;
  Task woken_;
  nghttp2_session* http2_ = nullptr;
  std::map<int32_t, Stream> streams_;
  Task after_sending_;
};

}  // namespace fleet::sdk_grpc
