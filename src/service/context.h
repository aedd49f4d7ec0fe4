#pragma once

#include "base/level.h"
#include "service/index/canaries.h"
#include "service/principal.h"
#include "service/schema.h"

namespace fleet::service {

using store::Key;
using store::Outcome;
using store::Transaction;

// Where pure work that would hold up the loop is done instead. `done` runs on the loop.
struct WorkerExecutor {
  std::function<void(Task work, Task done)> run;
};

// What the parts of one instance of Discovery share. None of them has a socket, clock or logger of its own.
struct Context {
  Scheduler& scheduler;
  store::Store& store;
  Random random;
  std::function<void(const LogEntry&)> note;
  Fleets fleets;
  Canaries canaries;
  Fleets externals;  // Servers that have no agent, and only send heartbeats.
  TimeSlicer slicer{scheduler};
  WorkerExecutor worker;

  Time now() const { return scheduler.now(); }
};

using Answered = std::function<void(const Result<Json>&)>;

// Someone who has asked for a grant, and may give up on it.
struct Caller {
  Answered answer;
  std::function<bool()> is_waiting = [] { return true; };
};

inline Error caller_gone() { return {"the caller has closed its connection", "caller_gone"}; }
inline Error agent_silent() {
  return {"the server's agent has not answered; try again with the same key", "agent_push_unavailable"};
}
inline Error not_found(std::string_view what) { return {std::string(what) + " not found", "not_found"}; }

}  // namespace fleet::service
