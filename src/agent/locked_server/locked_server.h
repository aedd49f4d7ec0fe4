#pragma once

#include <mutex>

#include "base/scheduler.h"
#include "session/server.h"

namespace fleet::agent {

// The agent's session::Server behind a mutex, so that any thread may step it. Its deadlines and effects run on the
// scheduler.
class LockedServer {
 public:
  struct Outputs {
    // Called under the lock, so it must do no I/O. The task that it returns, if any, runs once the lock is released.
    std::function<Task(const session::SharedView&)> view_changed;
    // Every other effect: on the scheduler, in the order they were produced.
    std::function<void(const session::Effect&)> carry_out;
  };

  LockedServer(Scheduler& scheduler, const session::Setup& setup, const config::Config& config, Outputs outputs);

  const session::Access access{[this](const session::Server::Event& event) { step(event); },
                               [this](const session::Access::Look& see) { look(see); }};

 private:
  void step(const session::Server::Event& event);
  void look(const session::Access::Look& see);
  void drain();

  Scheduler& scheduler_;
  Outputs outputs_;
  Timer timer_;

  std::mutex mutex_;
  session::Server server_;
  session::Effects waiting_;
  Time timer_due_ = kNever;
  bool drain_posted_ = false;
};

}  // namespace fleet::agent
