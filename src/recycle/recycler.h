#pragma once

#include "config/config.h"
#include "io/worker.h"
#include "recycle/reinstall.h"

namespace fleet::recycle {

// Runs the recycle policy, away from the loop.
class Recycler {
 public:
  // With `begins_with_copy`, the first run is a reinstall whatever the policy, and copies belong to the game's user.
  Recycler(io::Loop& loop, bool begins_with_copy)
      : loop_(loop), gives_copies_away_(begins_with_copy), owes_copy_(begins_with_copy) {}
  ~Recycler() { stop_.request_stop(); }

  config::Recycle next_wipe(config::Recycle policy) const;
  void run(const config::Config& config, std::function<void(const Result<>&)> done);

 private:
  io::Loop& loop_;
  const bool gives_copies_away_;
  bool owes_copy_;
  Reinstaller reinstaller_;
  std::stop_source stop_;
  std::optional<io::Worker> worker_;
};

}  // namespace fleet::recycle
