#include "session/core.h"

namespace fleet::session {

Core::Core(Scheduler& scheduler, const Setup& setup, const config::Config& config, Outputs outputs)
    : scheduler_(scheduler), outputs_(std::move(outputs)), timer_(scheduler), server_(setup, config, scheduler.now()) {}

void Core::step(const Server::Event& event) {
  std::vector<Task> after_unlocking;
  bool needs_drain = false;
  {
    const std::lock_guard lock(mutex_);
    for (Effect& effect : server_.step(scheduler_.now(), event)) {
      if (const auto* changed = std::get_if<ViewChanged>(&effect)) {
        if (Task task = outputs_.view_changed(changed->view)) after_unlocking.push_back(std::move(task));
      } else {
        waiting_.push_back(std::move(effect));
      }
    }
    needs_drain = (!waiting_.empty() || server_.deadline() < timer_due_) && !std::exchange(drain_posted_, true);
  }
  for (const Task& task : after_unlocking) task();
  if (needs_drain) scheduler_.post([this] { drain(); });
}

// Between steps nothing changes before the deadline, so there is nothing to compare or publish.
void Core::look(const Access::Look& see) {
  std::unique_lock lock(mutex_);
  if (scheduler_.now() < server_.deadline()) return see(server_);
  lock.unlock();
  step(see);
}

void Core::drain() {
  std::unique_lock lock(mutex_);
  const Effects effects = std::exchange(waiting_, {});
  const Time due = timer_due_ = server_.deadline();
  drain_posted_ = false;
  lock.unlock();

  timer_.at(due, [this] {
    step(nullptr);
    drain();
  });
  for (const Effect& effect : effects) outputs_.carry_out(effect);
}

}  // namespace fleet::session
