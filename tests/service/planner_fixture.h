#pragma once

// A fleet with one deployment, for tests that look at one plan at a time.

#include "base/text.h"
#include "service/planner/plan.h"

namespace fleet::planner {

inline DeploymentFile file_with(const std::string& keys) {
  const Json file =
      Json{{"name", "game"}, {"version", "1"}, {"command", Json::array().push("game")}}.merge(*Json::parse(keys));
  return *read_json(file, read_deployment_file);
}

struct Fixture {
  void deploy(const std::string& keys, bool releases = true) {
    deployment.apply(file_with(keys), now);
    if (releases) deployment.passed_trial(now);
    fleet.set_deployment("game", deployment);
  }

  void add_node(const std::string& id, int64_t slots, const std::string& location = "") {
    nodes[id] = {.location = location, .capacity = slots, .owner = "instance"};
    fleet.set_node(wire::NodeId(id), nodes[id], kNever, now);
  }

  void add_node(const std::string& id, wire::Size offer) {
    nodes[id] = {.status = {.offer = offer}, .capacity = 100, .owner = "instance"};
    fleet.set_node(wire::NodeId(id), nodes[id], kNever, now);
  }

  // Each has a list that has just come.
  void add_groups(const std::string& groups) {
    const Json usual = *Json::parse(
        R"({"command": ["cloud"], "discoveryUrl": "https://example.com", "size": {"slots": 2}, "max": 10})");
    const Json whole =
        Json::array_of(Json(*Json::parse(groups)).items(), [&](const Json& keys) { return Json(usual).merge(keys); });
    fleet.set_machine_groups(*read_json(whole, read_machine_groups), now);
    for (const MachineGroup& group : fleet.machine_groups()) {
      fleet.set_machine_group_record(group.name, {.listed_at = now});
    }
  }

  wire::Size size_of(int64_t revision) const {
    const Revision* found = deployment.find(revision);
    return found != nullptr ? found->needs.size() : wire::Size();
  }

  // With players, it is in use.
  void add_servers(int64_t count, const std::string& node, int64_t players = 0, int64_t revision = 1) {
    while (count-- > 0) {
      const ServerId id(cat(node, "-", ++serial));
      const Launch launch{.role = {.server = id, .deployment = "game", .revision = revision, .size = size_of(revision)},
                          .id = wire::LaunchId(id.str()),
                          .node = wire::NodeId(node),
                          .location = nodes[node].location,
                          .created_at = now,
                          .has_worked = true,
                          .up_since = now};
      const service::Server server{.status = {.lifecycle = {wire::State::ready, wire::Reason::none},
                                              .in_use = players > 0,
                                              .counters = {{"players", {players, 10, 10 - players}}}},
                                   .rotation_since = now};
      fleet.set_launch(id, launch, now);
      fleet.set_server(id, &server, now);
      nodes[node].occupied[id.str()] = {.state = wire::SlotState::running, .launch = launch.id};
    }
    fleet.set_node(wire::NodeId(node), nodes[node], kNever, now);
  }

  // Its node and its agents, from now on.
  void cut_off(const std::string& node) {
    const wire::NodeId id(node);
    fleet.set_node(id, nodes[node], now, now);
    for (const ServerId& one : fleet.find_node(id)->servers) {
      const service::Server server{.status = {.in_use = fleet.find(one)->report.in_use}, .hung_up_at = now};
      fleet.set_server(one, &server, now);
    }
  }

  // A launch of the target that has just ended.
  ServerId add_ended(const std::string& node, Launch launch) {
    const ServerId id(cat(node, "-", ++serial));
    launch.role = {id, "game", deployment.target};
    launch.id = wire::LaunchId(Random(serial).uuid());
    launch.node = wire::NodeId(node);
    launch.created_at = now;
    launch.ended_at = now;
    fleet.set_launch(id, launch, now);
    return id;
  }

  // But for its starts and adds.
  void commit(const Plan& plan) {
    for (const auto& [id, launch] : plan.amended) fleet.set_launch(id, launch, now);
    for (const Deployment& next : plan.advanced) {
      fleet.set_deployment("game", deployment = *parse_deployment(to_json(next).dump()));
    }
    for (const Launch& launch : plan.counted) fleet.set_launch(launch.role.server, launch, now);
    for (const auto& [name, machine] : plan.machines.amended) fleet.set_machine(name, machine, now);
    for (const auto& [name, record] : plan.machines.amended_groups) fleet.set_machine_group_record(name, record);
  }

  Plan plan(const matchmaker::Waiting& waiting = {}) { return planner::plan(fleet, waiting, memory, now); }

  Time now{1'790'000'000s};
  FleetState fleet;
  Deployment deployment;
  PlannerMemory memory;
  std::map<std::string, NodeRecord> nodes;
  int serial = 0;
};

inline int64_t count_withdrawn(const Plan& plan) {
  return std::ranges::count_if(plan.amended, [](const auto& one) { return one.second.withdrawn; });
}

}  // namespace fleet::planner
