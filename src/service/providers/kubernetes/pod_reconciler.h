#pragma once

#include "service/planner/plan.h"
#include "service/providers/kubernetes/pod.h"

namespace fleet::kubernetes {

struct PodAction {
  enum class Kind : uint8_t { mark, unmark, remove };

  Kind kind;
  ServerId server;
  std::optional<Seconds> grace;  // In place of the pod's own, which is long enough for a match.
};

// What a node does for its servers, and a cluster leaves to us: a pod is marked while its agent is in use, and removed
// once its launch is withdrawn, or if it has none and our store made it.
std::vector<PodAction> reconcile(const Pods& pods, std::string_view store_id, const planner::FleetState& fleet,
                                 const planner::Plan& plan, planner::PlanClock& clock);

}  // namespace fleet::kubernetes
