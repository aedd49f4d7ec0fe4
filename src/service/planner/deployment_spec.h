#pragma once

#include "base/difference.h"
#include "service/planner/deployment.h"

// A deployment, written as a file again.
namespace fleet::planner {

// The one that made its current revision. To deploy it changes nothing.
Json spec_of(const Deployment& deployment);

// The same with any manual scale in it, and with its revision and its state. Null for none.
Json state_of(const Deployment* deployment);

// The values that a manual scale has set, by their paths. Null if its file's are in force.
Json manual_scale_of(const Deployment& deployment);

}  // namespace fleet::planner
