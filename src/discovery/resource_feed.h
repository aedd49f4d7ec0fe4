#pragma once

#include "discovery/dialler.h"
#include "wire/reports.h"
#include "wire/resources.h"

namespace fleet::discovery {

// The latest resource ticks, and their way to Discovery while someone holds a lease.
class ResourceFeed {
 public:
  explicit ResourceFeed(Dialler& link) : link_(link) {}

  void add(const wire::ResourceTick& tick) {
    if (ticks_.size() == wire::kKeptTicks) ticks_.erase(ticks_.begin());
    ticks_.push_back(tick);
    if (tick.at < lease_ends_at_ && link_.has_room()) send({tick}, false);
  }

  void watch(bool replay, Time now) {
    const bool is_new_lease = now >= lease_ends_at_;
    lease_ends_at_ = now + wire::kWatchLease;
    if (is_new_lease || replay) send(ticks_, true);
  }

  // For a lease that outlasts its socket.
  void replay_if_watched(Time now) {
    if (now < lease_ends_at_) send(ticks_, true);
  }

  void end_lease() { lease_ends_at_ = {}; }

 private:
  void send(const std::vector<wire::ResourceTick>& ticks, bool reset) {
    const auto describe = [](const wire::ResourceTick& tick) { return to_json(tick); };
    link_.report({{"type", "resource_batch"}, {"ticks", Json::array_of(ticks, describe)}, {"reset", reset}});
  }

  Dialler& link_;
  std::vector<wire::ResourceTick> ticks_;
  Time lease_ends_at_;
};

}  // namespace fleet::discovery
