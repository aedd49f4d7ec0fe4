#include "service/store/redis_client.h"

#include "base/text.h"
#include "io/process.h"
#include "service/store/redis_script.h"

namespace fleet::store {

RedisClient::RedisClient(const RedisAddress& address, std::function<void(std::string_view)> heard)
    : heard_(std::move(heard)),
      own_channel_(cat(channel_of(address), ":", io::random_secret())),
      commands_(loop_, address, nullptr, [this](const std::string& problem) { fail(problem); }),
      feed_(
          loop_, address, [this](const RedisReply& push) { hear(push); },
          [this](const std::string& problem) { fail(problem); }) {
  ask(feed_, {"SUBSCRIBE", channel_of(address), own_channel_});
  script_ = call({"SCRIPT", "LOAD", redis_script()}).text;
}

RedisClient::Command RedisClient::script(const Command& arguments) const {
  Command command{"EVALSHA", script_, "0"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

Seq RedisClient::stop_hearing(const std::string& epoch) {
  const RedisReply head = call(script({"cut", epoch, own_channel_}));
  wait_for(has_stopped_hearing_);
  return head.number();
}

RedisReply RedisClient::ask(RedisConnection& connection, const Command& command) {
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

void RedisClient::hear(const RedisReply& push) {
  if (push.items.size() != 3 || push.items[0].text != "message" || has_stopped_hearing_) return;
  if (push.items[1].text != own_channel_) return heard_(push.items[2].text);
  has_stopped_hearing_ = true;
  loop_.stop();
}

// The loop never runs again after a failure, so no reply comes late.
void RedisClient::wait_for(const bool& is_done) {
  constexpr Millis kTimeout = 30s;
  Timer timeout(loop_);
  timeout.after(kTimeout, [this] { fail("it does not answer"); });
  while (outcome_ && !is_done) loop_.run();
}

void RedisClient::fail(const std::string& problem) {
  if (outcome_) outcome_ = Error{problem};
  loop_.stop();
}

}  // namespace fleet::store
