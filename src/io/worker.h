#pragma once

#include "base/result.h"
#include "io/loop.h"
#include "io/thread.h"

namespace fleet::io {

// A loop on a thread of its own, for disk work that would hold up the main one.
class Worker {
 public:
  ~Worker() { stop(); }

  Loop& loop() { return loop_; }

  // Otherwise nothing that is posted to it will ever run.
  Result<> started() const {
    if (thread_.joinable()) return {};
    return Error{"cannot start a thread: see ulimit -u and -v, and the container's limits"};
  }

  // Waits for the task that is running, and drops the rest.
  void stop() {
    loop_.stop();
    if (thread_.joinable()) thread_.join();
  }

 private:
  Loop loop_;
  std::thread thread_ = start_thread([this] { loop_.run(); });
};

}  // namespace fleet::io
