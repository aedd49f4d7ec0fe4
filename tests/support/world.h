#pragma once

#include <deque>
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
  std::function<void(Task)> inbox() const;  // Runs each task as if guarded. It may outlive the process.

  // As with SIGSTOP: what is guarded waits until then, and runs in the order in which it came.
  void pause(Millis duration);
  bool is_paused() const { return life_->is_paused; }
  Time paused_until() const { return paused_until_; }  // The latest pause's end.

 private:
  struct Life {
    bool is_paused = false;
    std::deque<Task> held;
  };

  static void run_in(const std::weak_ptr<Life>& life, const Task& task);
  void wake_by(Time time) override;

  World& world_;
  Time wake_at_ = kNever;
  Time paused_until_;
  std::shared_ptr<Life> life_ = std::make_shared<Life>();
};

}  // namespace fleet::test
