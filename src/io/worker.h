#pragma once

#include <thread>

#include "base/result.h"
#include "io/loop.h"

namespace fleet::io {

// A loop on a thread of its own, for disk work that would hold up the main one.
class Worker {
 public:
  Worker();
  ~Worker() { stop(); }

  Result<> started() const;  // Otherwise nothing that is posted to it will ever run.
  Loop& loop() { return loop_; }
  void stop();  // Waits for the task that is running, and drops the rest.

 private:
  Loop loop_;
  std::thread thread_;
};

}  // namespace fleet::io
