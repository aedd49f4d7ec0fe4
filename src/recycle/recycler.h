#pragma once

#include "config/config.h"
#include "io/worker.h"
#include "recycle/reinstall.h"

namespace fleet::recycle {

// Runs the recycle policy, away from the loop.
class Recycler {
 public:
  explicit Recycler(io::Loop& loop) : loop_(loop) {}
  ~Recycler() { stop_.request_stop(); }

  void run(const config::Config& config, std::function<void(const Result<>&)> done);

 private:
  io::Loop& loop_;
  Reinstaller reinstaller_;
  std::stop_source stop_;
  std::optional<io::Worker> worker_;
};

}  // namespace fleet::recycle
