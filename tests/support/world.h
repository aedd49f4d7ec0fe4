#pragma once

#include <map>
#include <memory>

#include "base/scheduler.h"

namespace fleet::test {

// Time that passes only when told to, and the events that are due in it.
class World {
 public:
  Time now() const { return now_; }
  void at(Time time, Task task) { events_.emplace(std::max(time, now_), std::move(task)); }
  void after(Millis delay, Task task) { at(now_ + delay, std::move(task)); }
  void run_for(Millis duration);

 private:
  Time now_{Millis(1'790'000'000'000)};
  std::multimap<Time, Task> events_;
};

// One process's share of a World. Once it is destroyed, nothing that was waiting to run in it does.
class Process final : public Scheduler {
 public:
  explicit Process(World& world) : world_(world) {}

  Time now() const override { return world_.now(); }
  void post(Task task) override { world_.at(now(), guard(std::move(task))); }
  Task guard(Task task) const;

 private:
  void wake_by(Time time) override;

  World& world_;
  Time wake_at_ = kNever;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace fleet::test
