#include "agent/core.h"

namespace fleet::agent {

Core::Core(io::Loop& loop, const session::Setup& setup, const config::Config& config, CarryOut carry_out)
    : loop_(loop), carry_out_(std::move(carry_out)), timer_(loop), server_(setup, config, loop.now()) {}

void Core::step(const session::Server::Event& event) {
  sdk_http::Watchers::List to_wake;
  bool needs_loop = false;
  {
    const std::lock_guard lock(mutex_);
    for (session::Effect& effect : server_.step(loop_.now(), event)) {
      if (const auto* changed = std::get_if<session::ViewChanged>(&effect)) {
        watchers.push(changed->view, to_wake);
      } else {
        waiting_.push_back(std::move(effect));
      }
    }
    needs_loop = (!waiting_.empty() || server_.deadline() < timer_due_) && !std::exchange(drain_posted_, true);
  }
  for (const auto& watcher : to_wake) watcher->wake();
  if (needs_loop) loop_.post([this] { drain(); });
}

void Core::drain() {
  std::unique_lock lock(mutex_);
  const session::Effects effects = std::exchange(waiting_, {});
  const Time due = timer_due_ = server_.deadline();
  drain_posted_ = false;
  lock.unlock();

  timer_.at(due, [this] {
    step(nullptr);
    drain();
  });
  for (const session::Effect& effect : effects) carry_out_(effect);
}

}  // namespace fleet::agent
