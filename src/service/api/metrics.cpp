#include "base/metrics_text.h"
#include "base/text.h"
#include "config/config.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

void add_machine_metrics(const ApiCall& call, const planner::MachinePlan& plan, MetricsText& out) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  if (fleet.machine_groups().empty()) return;
  wire::ByName<std::array<int64_t, planner::kMachineStates.size()>> counts;
  for (const planner::MachineGroup& group : fleet.machine_groups()) counts[group.name];
  for (const auto& [name, machine] : fleet.machines()) ++counts[machine.group][static_cast<size_t>(machine.state())];
  out.gauge("fleet_discovery_machines", "Rented machines by state.");
  for (const auto& [group, by_state] : counts) {
    for (size_t state = 0; state < static_cast<size_t>(planner::MachineState::gone); ++state) {
      out.sample(by_state[state], {{"app", call.app}, {"group", group}, {"state", planner::kMachineStates[state]}});
    }
  }
  out.gauge("fleet_discovery_machine_group_held_up",
            "1 while its command fails, it is at its max, or it has another note.");
  for (const auto& [group, status] : plan.statuses) {
    out.sample(!status.conditions.empty(), {{"app", call.app}, {"group", group}});
  }
}

void add_deployment_metrics(const ApiCall& call, MetricsText& out) {
  constexpr std::array<std::string_view, 5> kConditions = {"starting", "ready", "in_use", "out_of_rotation", "leaving"};
  const planner::FleetState& fleet = call.control.cache[call.app];
  const planner::Plan plan = call.control.scaling.preview(call.app);
  using Location = planner::DeploymentStatus::Location;
  const auto by_place = [&](std::string_view metric, std::string_view help, int64_t Location::* figure) {
    out.gauge(metric, help);
    for (const auto& [name, status] : plan.statuses) {
      for (const auto& [location, place] : status.locations) {
        out.sample(place.*figure, {{"app", call.app}, {"deployment", name}, {"location", location}});
      }
    }
  };
  by_place("fleet_discovery_wanted_servers", "Servers that a deployment wants.", &Location::wanted);
  by_place("fleet_discovery_missing_servers", "Those of them that cannot be started.", &Location::missing);
  by_place("fleet_discovery_waiting_matches", "Matches that wait for one of its servers.", &Location::waiting);

  out.gauge("fleet_discovery_deployment_servers", "A deployment's servers.");
  for (const auto& [name, status] : plan.statuses) {
    for (const auto& [key, counts] : status.servers) {
      for (size_t condition = 0; condition < counts.size(); ++condition) {
        out.sample(counts[condition], {{"app", call.app},
                                       {"deployment", name},
                                       {"location", key.second},
                                       {"revision", cat(key.first)},
                                       {"state", kConditions[condition]}});
      }
    }
  }
  out.gauge("fleet_discovery_waiting_servers", "A deployment's servers that wait, by what for.");
  for (const auto& [name, status] : plan.statuses) {
    for (size_t wait = 0; wait < status.waits.size(); ++wait) {
      out.sample(status.waits[wait],
                 {{"app", call.app}, {"deployment", name}, {"for", planner::DeploymentStatus::kWaits[wait]}});
    }
  }
  out.gauge("fleet_discovery_rollout_stalled",
            "1 while its trial is past its ready timeout, and no server of it can start.");
  for (const auto& [name, status] : plan.statuses) {
    out.sample(status.is_stalled, {{"app", call.app}, {"deployment", name}});
  }
  out.gauge("fleet_discovery_rollout_failed", "1 while its last revision has failed or been rolled back.");
  for (const auto& [name, status] : plan.statuses) {
    out.sample(!fleet.find_deployment(name)->why.empty(), {{"app", call.app}, {"deployment", name}});
  }
  add_machine_metrics(call, plan.machines, out);
  out.gauge("fleet_discovery_node_up", "1 while the node is connected.");
  for (const auto& [id, node] : fleet.nodes()) out.sample(node.connected(), {{"app", call.app}, {"node", id.str()}});
  out.gauge("fleet_discovery_node_finishing_servers", "Its servers that have ended with files or results undelivered.");
  for (const auto& [id, node] : fleet.nodes()) {
    out.sample(node.record.status.finishers.size(), {{"app", call.app}, {"node", id.str()}});
  }
  out.gauge("fleet_discovery_node_free_slots", "Slots in which the node would start a server.");
  for (const auto& [id, node] : fleet.nodes()) {
    out.sample(node.takes_launches() ? node.free_slots() : 0,
               {{"app", call.app}, {"node", id.str()}, {"location", node.record.location}});
  }
}

void get_metrics(const ApiCall& call) {
  const TrafficCounters& traffic = call.discovery.traffic;
  service::Service& service = call.service;
  const StateCounts counts = count_states(call.fleet());
  int64_t players = 0;
  size_t sessions = 0;
  for (const auto& [id, server] : call.fleet().servers()) {
    players += server.counter(config::kPlayers).count;
    sessions += server.status.sessions.size();
  }

  MetricsText out;
  out.gauge("fleet_discovery_build_info", "Discovery's version.").sample(1, {{"version", FLEET_VERSION}});
  out.gauge("fleet_discovery_servers", "Servers by state.");
  for (size_t state = 0; state < counts.size(); ++state) {
    out.sample(counts[state], {{"app", call.app}, {"state", wire::kStates[state]}});
  }
  out.sample(call.externals().servers().size(), {{"app", call.app}, {"state", "external"}});
  out.gauge("fleet_discovery_players", "Players on all servers.").sample(players, {{"app", call.app}});
  out.gauge("fleet_discovery_sessions", "Running sessions.").sample(sessions, {{"app", call.app}});
  out.gauge("fleet_discovery_queued_tickets", "Tickets that wait for a match.")
      .sample(service.tickets.queued(call.app).size(), {{"app", call.app}});
  out.gauge("fleet_discovery_desired_ready_servers", "Ready servers that are asked for.")
      .sample(service.app_settings.desired(call.app).value_or(0), {{"app", call.app}});
  add_deployment_metrics(call, out);
  call.discovery.outcomes.write(call.app, out);
  call.discovery.webhooks.add_metrics(call.app, out);
  out.gauge("fleet_discovery_open_attempts", "Grants that await an agent's answer.")
      .sample(service.claims.open_count());
  out.gauge("fleet_discovery_agent_sockets", "Agent sockets at this instance.").sample(service.gateway.sockets());
  out.gauge("fleet_discovery_status_lag_seconds", "How late this instance is in passing counts on to the others.")
      .sample(std::chrono::duration<double>(service.gateway.status_lag()).count());
  out.gauge("fleet_discovery_instances", "Instances that share the store.").sample(service.instances.size());
  out.gauge("fleet_discovery_store_up", "1 while the store is available.").sample(service.context.store.available());
  out.gauge("fleet_discovery_store_records", "Records in the store.").sample(service.context.store.size());
  out.gauge("fleet_discovery_store_bytes", "Size of the store's records.").sample(service.context.store.bytes());
  out.gauge("fleet_discovery_store_max_bytes", "What it may grow to.").sample(service.context.store.max_bytes());
  out.counter("fleet_discovery_token_requests_total", "Requests to this instance, by the name of their token.");
  for (const auto& [name, count] : traffic.requests.at(call.app)) {
    out.sample(count, {{"app", call.app}, {"token", name}});
  }
  out.counter("fleet_discovery_http_responses_total", "Answers from this instance, by status.");
  for (const auto& [status, count] : traffic.responses) out.sample(count, {{"code", cat(status)}});
  call.respond({200, MetricsText::kContentType, out.text()});
}

}  // namespace

void add_metrics_route(RouteTable& table) {
  table.add("getMetrics", "GET", "/metrics", may::kRead, get_metrics)
      .does("Prometheus metrics of this instance and the token's app")
      .takes(Body::unread)
      .responds({200, "Done", shape::text(), "text/plain"});
}

}  // namespace fleet::api
