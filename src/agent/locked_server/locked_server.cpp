#include "agent/locked_server/locked_server.h"

namespace fleet::agent {

LockedServer::LockedServer(Scheduler& scheduler, const session::Setup& setup, const config::Config& config,
                           Outputs outputs)
    : scheduler_(scheduler), outputs_(std::move(outputs)), timer_(scheduler), server_(setup, config, scheduler.now()) {}

void LockedServer::step(const session::Server::Event& event) {
  std::vector<Task> after_unlocking;
  bool needs_drain = false;
  {
    const std::lock_guard lock(mutex_);
    for (session::Effect& effect : server_.step(scheduler_.now(), event)) {
      if (const auto* changed = std::get_if<session::ViewChanged>(&effect)) {
        if (Task task = outputs_.view_changed(changed->view)) after_unlocking.push_back(std::move(task));
      } else {
        waiting_.push_back(std::move(effect));
      }
    }
    needs_drain = !drain_posted_ && (!waiting_.empty() || server_.deadline() < timer_due_);
    if (needs_drain) drain_posted_ = true;
  }
  for (const Task& task : after_unlocking) task();
  if (needs_drain) scheduler_.post([this] { drain(); });
}

// Between steps nothing changes before the deadline, so there is nothing to compare or publish.
void LockedServer::look(const session::Access::Look& see) {
  std::unique_lock lock(mutex_);
  if (scheduler_.now() < server_.deadline()) return see(server_);
  lock.unlock();
  step(see);
}

void LockedServer::drain() {
  std::unique_lock lock(mutex_);
  const session::Effects effects = std::exchange(waiting_, {});
  const Time due = timer_due_ = server_.deadline();
  drain_posted_ = false;
  lock.unlock();

  timer_.at(due, [this] {
    step(nullptr);
    drain();
  });
  for (const session::Effect& effect : effects) outputs_.carry_out(effect);
}

}  // namespace fleet::agent
