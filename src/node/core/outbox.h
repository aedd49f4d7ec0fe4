#pragma once

#include "base/token_bucket.h"
#include "discovery/dialler.h"

namespace fleet::node {

// Queues a node's reports, and sends them within the protocol's rate limits, past which a controller drops frames or
// closes the socket. A frame replaces a waiting one that has the same lane and key.
class Outbox {
 public:
  // In order of precedence. The node's own status goes with the exits, since it says which of them are finishing.
  enum class Lane : uint8_t { exits, statuses, lists, relays, update_progress, demo_progress };

  Outbox(Scheduler& scheduler, discovery::Dialler& dialler, std::function<void(const std::string& key)> exit_sent)
      : scheduler_(scheduler), dialler_(dialler), exit_sent_(std::move(exit_sent)) {}

  void reset(size_t slots);  // For a new socket, whose hello replaces every waiting frame.
  void resize(size_t slots);
  void put(Lane lane, const std::string& key, const Json& frame);
  void withdraw(Lane lane, const std::string& key);
  void flush();

  Millis book_log(size_t bytes);  // Returns how long a log frame of that size must wait.

 private:
  static constexpr size_t kLanes = 6;

  struct Queue {
    std::deque<std::string> keys;  // Of `frames`, oldest first.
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

  Millis send_from(Lane lane);  // Returns how long the lane's remaining frames must wait.

  Scheduler& scheduler_;
  discovery::Dialler& dialler_;
  std::function<void(const std::string& key)> exit_sent_;
  std::array<Queue, kLanes> queues_;
  size_t slots_ = 0;
  RateLimits limits_{0};
  Time logs_free_at_;
  Timer timer_{scheduler_};
};

}  // namespace fleet::node
