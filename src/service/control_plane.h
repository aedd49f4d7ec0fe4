#pragma once

#include "service/deployments/deployments.h"
#include "service/deployments/scaling.h"
#include "service/providers/nodes/node_provider.h"

namespace fleet::service {

// The parts of one instance of Discovery that run deployments and nodes.
struct ControlPlane {
  ControlPlane(Service& service, const deployments::LaunchTokens::Crypto& crypto)
      : cache(service.context, service.instances),
        tokens(cache, crypto),
        machine_tokens(service.context, cache, crypto),
        machines(service.context, cache, machine_tokens),
        disruptions(service.context, service.instances),
        runs(service.context, cache),
        nodes(service.context, service.router, service.roll_call, cache, runs, disruptions),
        slots(service.context, cache, nodes, machines),
        scaling(service, cache, tokens, disruptions),
        deployments(service.context, cache) {
    scaling.add_provider(planner::Node::kProvider, slots);
  }

  deployments::DeploymentCache cache;
  deployments::LaunchTokens tokens;
  nodes::MachineTokens machine_tokens;
  nodes::Machines machines;
  deployments::DisruptionWatch disruptions;
  nodes::GameRuns runs;
  nodes::NodeGateway nodes;
  nodes::NodeProvider slots;
  deployments::Scaling scaling;
  deployments::Deployments deployments;
};

}  // namespace fleet::service
