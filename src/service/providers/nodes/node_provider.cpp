#include "service/providers/nodes/node_provider.h"

#include "base/text.h"
#include "wire/reports.h"
#include "wire/sdk_ports.h"

namespace fleet::nodes {

namespace {

std::vector<std::pair<wire::NodeId, wire::LaunchId>> slots_to_free(const planner::FleetState& fleet,
                                                                   const planner::Plan& plan) {
  std::vector<std::pair<wire::NodeId, wire::LaunchId>> slots;
  for (const ServerId& id : plan.withdrawn) {
    const planner::Replica* replica = fleet.find(id);
    if (replica == nullptr || replica->place->provider != planner::Node::kProvider) continue;
    // A node that does not have the launch says so, which ends it. That must not happen while its agent is here.
    const bool is_safe = replica->observed.is_shown() || !replica->report.connected();
    if (is_safe && replica->place->connected() && !replica->observed.leaving) {
      slots.emplace_back(replica->launch.node, replica->launch.id);
    }
  }
  for (const auto& [id, node] : fleet.nodes()) {
    for (const wire::SlotStatus& stray : node.strays) {
      if (node.connected() && !stray.leaving && !stray.holds_run()) slots.emplace_back(id, stray.launch);
    }
  }
  return slots;
}

}  // namespace

void check_node_file(const Field& top, const planner::DeploymentFile& file) {
  const wire::Build& build = file.server_template.build;
  const Field field = top["config"];
  wire::refuse_sdk_ports(field);
  for (const char* key : {"root", "imageDir"}) {
    if (build.exists() && field["game"][key]) field["game"][key].fail("cannot go with a build, since the node sets it");
  }
  if (field["artifacts"]["spoolDir"]) field["artifacts"]["spoolDir"].fail("is the node's to set");
  if (build.shared && planner::config_of(file.server_template).recycle.policy != config::Policy::restart) {
    field["recycle"]["policy"].fail("would delete files of a build that servers share");
  }
}

std::vector<std::string> NodeProvider::warnings(const std::string& app, const planner::DeploymentFile& file) const {
  std::vector<std::string> found;
  for (const auto& pool : file.policy.pools) {
    const std::string& location = pool.first;
    const auto is_there = [&](const auto& node) { return location.empty() || node.second.location == location; };
    const auto rents_there = [&](const planner::MachineGroup& one) {
      return location.empty() || one.place.location == location;
    };
    if (std::ranges::any_of(cache_[app].nodes(), is_there) ||
        std::ranges::any_of(cache_[app].machine_groups(), rents_there)) {
      continue;
    }
    found.push_back(location.empty() ? "no node has joined this app yet" : cat("no node has --location ", location));
  }
  if (!cache_[app].machine_groups().empty() && planner::Revision(0, file.server_template, {}).kind.keeps_files) {
    found.emplace_back("it runs on no rented machine, since its match files have no artifacts.url");
  }
  return found;
}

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
                                                      : "the node refused it: " + reply.error().message,
                      reply.error().code != "invalid_request");
  });
}

std::vector<planner::Stray> NodeProvider::strays(const std::string& app) const {
  std::vector<planner::Stray> found;
  for (const auto& [id, node] : cache_[app].nodes()) {
    if (!node.connected()) continue;
    for (const wire::SlotStatus& slot : node.strays) found.push_back({slot.role, slot.launch, &node, slot.leaving});
  }
  return found;
}

Time NodeProvider::follow(const std::string& app, const planner::Plan& plan, planner::PlanClock clock) {
  machines_.follow(app, plan.machines);
  deployments::ResendLimiter& resends = resends_[app];
  resends.forget_old(context_.now());
  for (const auto& [node, launch] : slots_to_free(cache_[app], plan)) {
    if (!resends.is_due(launch.str(), context_.now())) continue;
    const auto settle = [this, app, asked = node, id = launch](const wire::Reply& reply) {
      if (reply || reply.error().code != "unknown_allocation") return;
      // The node will refuse that id from now on, so a start that is still on its way comes to nothing.
      const planner::Replica* replica = cache_[app].find(id);
      if (replica != nullptr && replica->launch.node == asked) cache_.end_launch(app, id, "");
    };
    nodes_.ask(app, node, wire::stop_when_idle(launch), settle);
  }

  // With their node away, nothing else would notice within seconds that their machine has gone too.
  const planner::FleetState& fleet = cache_[app];
  const auto is_connected = [&](const ServerId& id) { return fleet.find(id)->report.connected(); };
  for (const auto& [id, node] : fleet.nodes()) {
    if (node.connected() || std::ranges::none_of(node.servers, is_connected)) continue;
    if (clock.has_watched(node.cut_off_at, deployments::ResendLimiter::kPeriod) &&
        resends.is_due("ping " + id.str(), clock.now())) {
      nodes_.ping_agents_of(app, id);
    }
  }
  return std::min(resends.next(), clock.next());
}

}  // namespace fleet::nodes
