#pragma once

#include "service/providers/deployments.h"
#include "service/providers/node_provider.h"
#include "service/providers/scaling.h"

namespace fleet::providers {

// The parts of one instance of Discovery that run deployments.
struct ControlPlane {
  ControlPlane(service::Service& service, LaunchTokens::Crypto crypto)
      : census(service.context, service.cluster),
        tokens(census, std::move(crypto)),
        nodes(service.context, service.switchboard, census),
        slots(service.context, census, nodes),
        scaling(service, census, slots, tokens),
        deployments(service.context, census) {}

  Census census;
  LaunchTokens tokens;
  NodeGateway nodes;
  NodeProvider slots;
  Scaling scaling;
  Deployments deployments;
};

}  // namespace fleet::providers
