#include "service/providers/node_provider.h"

#include "wire/reports.h"

namespace fleet::providers {

Result<> NodeProvider::check(const std::string& /*app*/, const wire::Order& order) const {
  const auto frame = wire::parse_frame(to_json(order).dump());
  const auto received = frame ? read_json(*frame, wire::read_order) : frame.error();
  return received ? Result<>() : Error{"a node would refuse it: " + received.error().message};
}

void NodeProvider::start(const std::string& app, const scaler::Launch& launch, const wire::Order& order) {
  nodes_.ask(app, launch.node, to_json(order), [this, app, id = order.id](const wire::Reply& reply) {
    // Silence is no refusal, and `failed` comes with an exit that says more.
    if (reply || reply.error().code == "lost" || reply.error().code == "failed") return;
    census_.end_launch(app, id,
                       reply.error().code == "offline" ? "the node was not connected"
                                                       : "the node refused it: " + reply.error().message);
  });
}

Time NodeProvider::follow(const std::string& app, const scaler::Plan& plan) {
  Reminders& reminders = reminders_[app];
  reminders.forget_old(context_.now());
  for (const auto& [node, launch] : plan.slots_to_free) {
    if (!reminders.is_due(launch.str(), context_.now())) continue;
    nodes_.ask(app, node, wire::stop_when_idle(launch),
               [this, app, asked = node, id = launch](const wire::Reply& reply) {
                 const scaler::Member* member = census_[app].find(id);
                 // The node will refuse that id from now on, so a start that is still on its way comes to nothing.
                 if (!reply && reply.error().code == "unknown_allocation" && member != nullptr &&
                     member->launch.node == asked) {
                   census_.end_launch(app, id, "");
                 }
               });
  }
  return reminders.next();
}

}  // namespace fleet::providers
