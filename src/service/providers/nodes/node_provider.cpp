#include "service/providers/nodes/node_provider.h"

#include "wire/reports.h"

namespace fleet::nodes {

Result<> NodeProvider::check(const std::string& /*app*/, const wire::StartRequest& start_request) const {
  const auto frame = wire::parse_frame(to_json(start_request).dump());
  const auto received = frame ? read_json(*frame, wire::read_start_request) : frame.error();
  return received ? Result<>() : Error{"a node would refuse it: " + received.error().message};
}

void NodeProvider::start(const std::string& app, const planner::Launch& launch,
                         const wire::StartRequest& start_request) {
  nodes_.ask(app, launch.node, to_json(start_request), [this, app, id = start_request.id](const wire::Reply& reply) {
    // Silence is no refusal, and `failed` comes with an exit that says more.
    if (reply || reply.error().code == "lost" || reply.error().code == "failed") return;
    cache_.end_launch(app, id,
                      reply.error().code == "offline" ? "the node was not connected"
                                                      : "the node refused it: " + reply.error().message);
  });
}

Time NodeProvider::follow(const std::string& app, const planner::Plan& plan) {
  deployments::ResendLimiter& resends = resends_[app];
  resends.forget_old(context_.now());
  for (const auto& [node, launch] : plan.slots_to_free) {
    if (!resends.is_due(launch.str(), context_.now())) continue;
    nodes_.ask(app, node, wire::stop_when_idle(launch),
               [this, app, asked = node, id = launch](const wire::Reply& reply) {
                 const planner::Replica* replica = cache_[app].find(id);
                 // The node will refuse that id from now on, so a start that is still on its way comes to nothing.
                 if (!reply && reply.error().code == "unknown_allocation" && replica != nullptr &&
                     replica->launch.node == asked) {
                   cache_.end_launch(app, id, "");
                 }
               });
  }
  return resends.next();
}

}  // namespace fleet::nodes
