#pragma once

#include "service/providers/deployments.h"
#include "service/providers/node_provider.h"
#include "service/providers/scaling.h"

namespace fleet::providers {

// The parts of one instance of Discovery that run deployments and nodes.
struct ControlPlane {
  ControlPlane(service::Service& service, LaunchTokens::Crypto crypto)
      : census(service.context, service.cluster),
        tokens(census, std::move(crypto)),
        runs(service.context, census),
        nodes(service.context, service.switchboard, census, runs),
        slots(service.context, census, nodes),
        scaling(service, census, slots, tokens),
        deployments(service.context, census) {}

  Census census;
  LaunchTokens tokens;
  Runs runs;
  NodeGateway nodes;
  NodeProvider slots;
  Scaling scaling;
  Deployments deployments;
};

}  // namespace fleet::providers
