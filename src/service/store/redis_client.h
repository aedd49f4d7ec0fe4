#pragma once

#include "io/process.h"
#include "service/store/redis_script.h"

namespace fleet::store {

// Redis for a program that does one thing at a time: each call waits for its reply. After the first failure, which
// outcome() keeps, every reply is empty.
class RedisClient {
 public:
  // It has redis.lua loaded. While a call waits, `heard` gets what is published on the store's channel.
  RedisClient(const RedisAddress& address, std::function<void(std::string_view)> heard)
      : heard_(std::move(heard)),
        own_channel_(cat(channel_of(address), ":", io::random_secret())),
        commands_(loop_, address, nullptr, std::bind_front(&RedisClient::fail, this)),
        feed_(loop_, address, std::bind_front(&RedisClient::hear, this), std::bind_front(&RedisClient::fail, this)) {
    ask(feed_, {"SUBSCRIBE", channel_of(address), own_channel_});
    script_ = call({"SCRIPT", "LOAD", redis_script()}).text;
  }

  RedisReply call(const RedisCommand& command) { return ask(commands_, command); }
  RedisCommand script(const RedisCommand& arguments) const { return script_call(script_, arguments); }
  const Result<>& outcome() const { return outcome_; }

  // Answers the history's head at one moment, and hears of every change before that moment and of none after it.
  Seq stop_hearing(const std::string& epoch) {
    const RedisReply head = call(script({"cut", epoch, own_channel_}));
    wait_for(has_stopped_hearing_);
    return head.number();
  }

 private:
  RedisReply ask(RedisConnection& connection, const RedisCommand& command) {
    if (!outcome_) return {};
    RedisReply answer;
    bool is_answered = false;
    connection.send(command, [&](const RedisReply& reply) {
      answer = reply;
      is_answered = true;
      loop_.stop();
    });
    wait_for(is_answered);
    return answer;
  }

  void hear(const RedisReply& push) {
    if (push.items.size() != 3 || push.items[0].text != "message" || has_stopped_hearing_) return;
    if (push.items[1].text != own_channel_) return heard_(push.items[2].text);
    has_stopped_hearing_ = true;
    loop_.stop();
  }

  // The loop never runs again after a failure, so no reply comes late.
  void wait_for(const bool& is_done) {
    constexpr Millis kTimeout = 30s;
    Timer timeout(loop_);
    timeout.after(kTimeout, [this] { fail("it does not answer"); });
    while (outcome_ && !is_done) loop_.run();
  }

  void fail(const std::string& problem) {
    if (outcome_) outcome_ = Error{problem};
    loop_.stop();
  }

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
