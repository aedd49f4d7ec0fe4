#pragma once

#include "service/store/history.h"
#include "service/store/redis_connection.h"

namespace fleet::store {

// Redis for a program that does one thing at a time: each call waits for its reply. After the first failure, which
// outcome() keeps, every reply is empty.
class RedisClient {
 public:
  using Command = RedisConnection::Command;

  // It has redis.lua loaded. While a call waits, `heard` gets what is published on the store's channel.
  RedisClient(const RedisAddress& address, std::function<void(std::string_view)> heard);

  RedisReply call(const Command& command) { return ask(commands_, command); }
  Command script(const Command& arguments) const;  // The first names the function.
  // Answers the history's head at one moment, and hears of every change before that moment and of none after it.
  Seq stop_hearing(const std::string& epoch);

  const Result<>& outcome() const { return outcome_; }

 private:
  RedisReply ask(RedisConnection& connection, const Command& command);
  void hear(const RedisReply& push);
  void wait_for(const bool& is_done);
  void fail(const std::string& problem);

  io::Loop loop_;
  Result<> outcome_;
  std::function<void(std::string_view)> heard_;
  std::string own_channel_;
  bool has_stopped_hearing_ = false;
  RedisConnection commands_;
  RedisConnection feed_;
  std::string script_;
};

}  // namespace fleet::store
