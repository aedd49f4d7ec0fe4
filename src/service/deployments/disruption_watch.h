#pragma once

#include "service/instances/instances.h"
#include "service/planner/plan_clock.h"

namespace fleet::deployments {

// Notes when Discovery itself may have cost agents and nodes their sockets, so that no plan holds that against them.
class DisruptionWatch {
 public:
  DisruptionWatch(service::Context& context, service::Instances& instances) : context_(context) {
    context.store.on_available([this] { disruptions_.watching_since = context_.now(); });
    instances.on_change([this, &instances] {
      if (std::exchange(instances_, instances.size()) > instances.size()) {
        disruptions_.instance_lost_at = context_.now();
      }
    });
    tick_.every(service::Instances::kRenewal, [this] { notice_pause(); });
  }

  // It looks for a pause first, since a plan may be the first thing to run after one.
  planner::Disruptions latest() {
    notice_pause();
    return disruptions_;
  }

 private:
  void notice_pause() {
    const Time now = context_.now();
    if (std::exchange(awake_at_, now) + service::Instances::kLease < now) disruptions_.watching_since = now;
  }

  service::Context& context_;
  planner::Disruptions disruptions_;
  size_t instances_ = 0;
  Time awake_at_ = context_.now();
  Timer tick_{context_.scheduler};
};

}  // namespace fleet::deployments
