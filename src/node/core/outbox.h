#pragma once

#include "base/token_bucket.h"
#include "discovery/dialler.h"

namespace fleet::node {

// What a node reports unasked, on its way out within the protocol's budgets. A controller closes the socket or drops
// frames past those, so these wait instead, and a later frame of the same thing takes the place of one that waits.
class Outbox {
 public:
  // In order of precedence.
  enum class Lane : uint8_t { exits, statuses, lists, relays, update_progress, demo_progress };

  Outbox(Scheduler& scheduler, discovery::Dialler& dialler, std::function<void(const std::string& key)> exit_sent);

  void start_over(size_t slots);  // For a new socket, whose hello says all that has been.
  void resize(size_t slots);
  void put(Lane lane, const std::string& key, const Json& frame);
  void withdraw(Lane lane, const std::string& key);
  void flush();

  Millis book_log(size_t bytes);  // As a LogFeed asks.

 private:
  static constexpr size_t kLanes = 6;

  struct Queue {
    std::deque<std::string> start_request;
    std::map<std::string, RawJson> frames;
  };

  struct RateLimits {
    explicit RateLimits(size_t slots);
    TokenBucket& of(Lane lane);

    TokenBucket bytes;
    TokenBucket states;
    TokenBucket relays;
    TokenBucket update_progress;
    TokenBucket demo_progress;
  };

  Millis send_from(Lane lane);  // How long what is left must wait.

  Scheduler& scheduler_;
  discovery::Dialler& dialler_;
  std::function<void(const std::string& key)> exit_sent_;
  std::array<Queue, kLanes> queues_;
  size_t slots_ = 0;
  RateLimits budgets_{0};
  Time logs_free_at_;
  Timer timer_;
};

}  // namespace fleet::node
