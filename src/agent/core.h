#pragma once

#include <mutex>

#include "io/loop.h"
#include "sdk_http/watchers.h"
#include "session/server.h"

namespace fleet::agent {

// The one session::Server and its one lock. Any thread may step it. A change of the view is queued for every watcher
// before the step returns; all other effects are carried out on the loop, in the order they were produced.
class Core {
 public:
  using CarryOut = std::function<void(const session::Effect&)>;

  Core(io::Loop& loop, const session::Setup& setup, const config::Config& config, CarryOut carry_out);

  const session::Access access = [this](const session::Server::Event& event) { step(event); };
  sdk_http::Watchers watchers;  // Only from inside `access`.

 private:
  void step(const session::Server::Event& event);
  void drain();

  io::Loop& loop_;
  CarryOut carry_out_;
  Timer timer_;

  std::mutex mutex_;
  session::Server server_;
  session::Effects waiting_;
  Time timer_due_ = kNever;
  bool drain_posted_ = false;
};

}  // namespace fleet::agent
