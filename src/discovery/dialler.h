#pragma once

#include <deque>
#include <set>
#include <span>

#include "base/backoff.h"
#include "base/level.h"
#include "base/message_socket.h"
#include "base/scheduler.h"
#include "wire/requests.h"

namespace fleet::discovery {

// Keeps a socket to Discovery: dials, says hello, pings, and dials again. The agent's protocol and the node's have the
// same shape, and differ here only by a Policy. It has no socket or clock of its own.
class Dialler {
 public:
  static constexpr Millis kUpgradeTimeout = 10s;
  static constexpr Millis kWelcomeTimeout = 15s;
  static constexpr Millis kRefusalTimeout = 5s;  // For the close that should follow a hello_refused.
  static constexpr Millis kCloseFlush = 100ms;   // The end of a goodbye's time, which is left for the close.

  struct Policy {
    Millis first_wait;
    Millis least_wait;
    Millis ping_period;
    std::optional<Millis> bad_token_wait;  // Without one, the usual wait.
    Millis goodbye_timeout;
    size_t dials_per_minute = SIZE_MAX;
    std::span<const std::string_view> known_requests;  // If it has any, a reply names no other type.
    // For messages.
    std::string_view role;
    std::string_view member;
    std::string_view protocol;
    std::string_view meanwhile;
    std::string_view peer = "Discovery";
  };

  using Dial = std::function<void(std::function<void(Dialled)>)>;  // Answers once, later, within kUpgradeTimeout.
  using Respond = std::function<void(const wire::Reply&)>;

  struct Events {
    Dial dial;
    std::function<void(const LogEntry&)> note;
    std::function<Json()> hello;
    std::function<void(const Json& frame)> welcomed;
    std::function<void(const Json& frame, const Respond&)> request;
    std::function<void(const Json& frame)> notice;  // A frame that wants no reply.
    Task before_reply;
    Task lost;
    Task gave_up;
  };

  Dialler(Scheduler& scheduler, const Policy& policy, Events events, uint64_t seed)
      : scheduler_(scheduler), policy_(policy), events_(std::move(events)), random_(seed) {}

  void start() { dial(); }
  void dial_now();  // If it is waiting to, since what it was refused for has changed.
  void move();      // Closes the socket, and dials again at once.
  bool online() const { return phase_ == Phase::online; }
  const std::string& refusal() const { return refusal_; }  // Why it was turned away, until it is welcomed.

  // Reports that can wait or be lost are held back while the socket is busy, so that they delay no reply.
  bool has_room() const;
  size_t queued_bytes() const { return socket_ ? socket_->queued_bytes() : 0; }
  void report(const Json& frame);

  // Calls back once Discovery has read all that was sent, or is away.
  void when_read(std::function<void(bool was_read)> read);
  void say_goodbye(const std::string& signal, Task gone);  // The last call.

 private:
  enum class Phase : uint8_t { offline, greeting, online, refused, leaving };

  void dial();
  void dialled(Dialled outcome);
  void greet();
  void receive(std::string_view text);
  void welcome(const Json& frame);
  void answer(const Json& frame);
  void ping(std::function<void(bool)> ponged);
  void leave_if_done();
  void closed(uint16_t code, const std::string& reason);
  void hang_up();
  void redial(const std::string& problem, std::optional<Millis> wait = std::nullopt);
  void give_up(const std::string& problem);

  Scheduler& scheduler_;
  const Policy policy_;
  Events events_;
  Random random_;
  Phase phase_ = Phase::offline;
  std::unique_ptr<MessageSocket> socket_;
  // Late callbacks hold it weakly: it goes with the dial or socket that they belong to.
  std::shared_ptr<std::set<std::string>> open_requests_;

  Backoff backoff_{policy_.first_wait, 30s};
  std::string last_problem_;
  std::string refusal_;
  Timer timer_{scheduler_};                      // While offline, it is armed only if a dial is due.
  std::deque<Time> dials_;                       // Of the last minute.
  std::deque<std::function<void(bool)>> pongs_;  // That are due, in order.
  bool owes_pong_ = false;                       // For the latest of the regular pings.
  std::string signal_;
  Task gone_;
};

}  // namespace fleet::discovery
