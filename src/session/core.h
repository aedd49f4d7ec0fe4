#pragma once

#include <mutex>

#include "base/scheduler.h"
#include "session/server.h"

namespace fleet::session {

// Runs the one Server on a scheduler, under its one lock. Any thread may step it.
class Core {
 public:
  struct Outputs {
    // Under the lock, before the step returns, so it must do no I/O. What it answers, if anything, is run after.
    std::function<Task(const SharedView&)> view_changed;
    // Every other effect: on the scheduler, in the order they were produced.
    std::function<void(const Effect&)> carry_out;
  };

  Core(Scheduler& scheduler, const Setup& setup, const config::Config& config, Outputs outputs);

  const Access access{[this](const Server::Event& event) { step(event); },
                      [this](const Access::Look& see) { look(see); }};

 private:
  void step(const Server::Event& event);
  void look(const Access::Look& see);
  void drain();

  Scheduler& scheduler_;
  Outputs outputs_;
  Timer timer_;

  std::mutex mutex_;
  Server server_;
  Effects waiting_;
  Time timer_due_ = kNever;
  bool drain_posted_ = false;
};

}  // namespace fleet::session
