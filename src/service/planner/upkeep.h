#pragma once

// What each launch needs of a plan, whatever the others do.

#include <optional>

#include "service/planner/placement.h"
#include "service/planner/plan.h"

namespace fleet::planner {

// Notes its progress, withdraws it if it is over or has failed, and answers the state that this leaves it in.
ReplicaState look_after(const Replica& replica, const Deployment& deployment, FailureBackoff& backoff, Plan& plan,
                        PlanClock& clock);

void pass_on_exit(const Replica& replica, Plan& plan);  // To an agent that cannot see it for itself.

std::optional<DeploymentStatus::Wait> wait_of(const Replica& replica, ReplicaState state, const Deployment& deployment,
                                              PlanClock& clock);

}  // namespace fleet::planner
