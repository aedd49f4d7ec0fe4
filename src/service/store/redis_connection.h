#pragma once

#include <memory>

#include "base/text.h"
#include "base/url.h"
#include "io/loop.h"
#include "net/tls.h"

namespace fleet::store {

struct RedisAddress {
  HostPort server;
  int64_t database = 0;
  std::string user;
  std::string password;
  net::TlsContext tls;
  bool may_lose_data = false;  // A new store may be made there, though it has no append-only file or replica.
};

using RedisCommand = std::vector<std::string>;

struct RedisReply {
  int64_t number() const { return parse_integer(text).value_or(0); }

  std::string text;  // A number too.
  std::vector<RedisReply> items;
};

// One connection to Redis, on the loop: hiredis speaks the protocol. Commands may be sent before it has opened.
class RedisConnection {
 public:
  static constexpr size_t kMaxUnsentBytes = 256 << 20;

  using Replied = std::function<void(const RedisReply&)>;

  // An error reply fails the connection. Whatever arrives unasked goes to `pushed`. Any handler may destroy it.
  RedisConnection(io::Loop& loop, const RedisAddress& address, Replied pushed,
                  std::function<void(const std::string&)> failed);
  ~RedisConnection();

  void send(const RedisCommand& command, Replied replied = nullptr);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace fleet::store
