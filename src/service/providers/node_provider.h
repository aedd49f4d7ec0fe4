#pragma once

#include "service/providers/node_gateway.h"
#include "service/providers/provider.h"

namespace fleet::providers {

// Servers in the slots of machines that run fleet-node.
class NodeProvider final : public Provider {
 public:
  NodeProvider(service::Context& context, Census& census, NodeGateway& nodes)
      : context_(context), census_(census), nodes_(nodes) {}

  Result<> check(const std::string& app, const wire::Order& order) const override;
  void start(const std::string& app, const scaler::Launch& launch, const wire::Order& order) override;
  Time follow(const std::string& app, const scaler::Plan& plan) override;

 private:
  service::Context& context_;
  Census& census_;
  NodeGateway& nodes_;
  std::map<std::string, Reminders> reminders_;
};

}  // namespace fleet::providers
