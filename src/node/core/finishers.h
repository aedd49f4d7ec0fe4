#pragma once

#include <map>

#include "base/backoff.h"
#include "node/core/freeze_watch.h"
#include "node/core/machine.h"

namespace fleet::node {

// The launches that have ended with match files or results undelivered. Each gets an agent with no game, again and
// again, until one has nothing left. They take no slot, so neither a slow upload nor a dead target holds up the fleet.
class Finishers {
 public:
  // With this many the node takes no launch, so that those which hold a slot still fit the protocol's limit.
  static constexpr size_t kMost = wire::kMaxFinishers - wire::kMaxSlots;

  using Records = std::map<wire::LaunchId, Finisher>;

  struct Events {
    Task changed;
    std::function<void(const LogEntry&)> note;
  };

  Finishers(Scheduler& scheduler, Machine& machine, Records& records, Events events);

  void add(SlotOccupant ended);  // Its caller saves the state, and tells of the change.
  void tick();
  void restart_older_than(Time time);  // So that they read their secrets again.

  bool holds(const std::string& slot) const;
  std::vector<wire::Finisher> describe() const;

 private:
  struct Running {
    explicit Running(Scheduler& scheduler) : retry(scheduler) {}

    Backoff backoff{1s, 60s};
    Timer retry;
    FreezeWatch freeze_watch;
    std::string problem;
  };

  Running& running_of(const Finisher& finisher) {
    return running_.try_emplace(finisher.launch.id, scheduler_).first->second;
  }
  void start(Finisher& finisher);
  void start_after(Millis wait, Finisher& finisher);
  void watch(Finisher& finisher);
  void start_later(Finisher& finisher, const Machine::AgentExit& ending);

  Scheduler& scheduler_;
  Machine& machine_;
  Records& records_;
  const Events events_;
  std::map<wire::LaunchId, Running> running_;
};

}  // namespace fleet::node
