#pragma once

#include "service/planner/plan.h"

// What a node does for its servers, and a cluster leaves to us.
namespace fleet::planner {

// Marks a replica's pod while its agent is in use, and tells the agent when its game's container has exited.
void sync_pod_and_agent(const Replica& replica, Plan& plan);

// False if this plan has withdrawn it.
bool look_after_pod(const Replica& replica, const Deployment& deployment, Plan& plan, PlanClock& clock);
void remove_stray_pods(const FleetState& fleet, Plan& plan, PlanClock& clock);
void explain_pods(const DeploymentState& group, const FleetState& fleet, DeploymentStatus& status);

}  // namespace fleet::planner
