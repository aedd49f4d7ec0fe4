#pragma once

#include <map>

#include "base/scheduler.h"
#include "base/token_bucket.h"
#include "session/usage_recorder.h"

namespace fleet::game {

// Reads from the kernel what the game uses, for as long as it has a match.
class UsageMeter {
 public:
  static constexpr Millis kFirstDelay = 100ms;  // The allocation's answer goes first.
  static constexpr Millis kPeriod = 1s;
  // Milliseconds of CPU for a match's readings. A game with hundreds of threads is read less often.
  static constexpr double kBudgetPerSecond = 0.5;
  static constexpr double kBudgetAtOnce = 5;

  struct Host {
    std::function<std::vector<pid_t>()> roots;                 // Of the game's processes. None if they are hidden.
    std::function<void(const std::vector<pid_t>& all)> found;  // At each reading.
    std::function<void(const session::UsageSpan& span)> measured;
  };

  UsageMeter(Scheduler& scheduler, std::vector<uint16_t> ports, Host host)
      : scheduler_(scheduler), ports_(std::move(ports)), host_(std::move(host)), timer_(scheduler) {}

  void set_match_running(bool running);

 private:
  using Micros = session::UsageSpan::Micros;

  // The kernel's totals.
  struct Reading {
    Time at;
    std::optional<session::UsageSpan::Load> load;
    std::map<pid_t, session::UsageSpan::BusiestThread> threads;
    std::map<uint64_t, uint32_t> drops;  // By socket.
  };

  static session::UsageSpan between(const Reading& before, const Reading& after);
  Reading read() const;
  void measure();

  Scheduler& scheduler_;
  const std::vector<uint16_t> ports_;
  const Host host_;
  Timer timer_;
  TokenBucket budget_{kBudgetPerSecond, kBudgetAtOnce};
  std::optional<Reading> last_;
};

}  // namespace fleet::game
