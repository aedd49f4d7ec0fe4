#include "service/instances/roll_call.h"

#include "config/config.h"

namespace fleet::service {

namespace {

// Of a server that someone started by hand, only its address tells.
const std::string& machine_of(const Server& server) {
  return server.deployment_info.node.empty() ? server.identity.address : server.deployment_info.node;
}

// Those that the next matches would get come first.
std::vector<const Server*> connected_in_line(const ServerIndex& fleet) {
  std::vector<const Server*> servers = fleet.with_room(config::kSessions);
  for (const auto& [id, server] : fleet.servers()) {
    const bool has_room = server.in_rotation() && server.free(config::kSessions) > 0;
    if (server.connected() && !has_room) servers.push_back(&server);
  }
  return servers;
}

}  // namespace

RollCall::App& RollCall::state_of(const std::string& app) {
  if (const auto found = apps_.find(app); found != apps_.end()) return found->second;
  return apps_.try_emplace(app, context_.scheduler, [this, app] { call(app); }).first->second;
}

bool RollCall::add_machine(App& state, const std::string& machine) {
  const auto called = state.called_at.find(machine);
  if (called != state.called_at.end() && context_.now() < called->second + kEcho) return false;
  state.machines.insert(machine);
  state.call.run_soon();
  return true;
}

void RollCall::suspect_machine(const std::string& app, const std::string& machine) {
  add_machine(state_of(app), machine);
}

void RollCall::call_around(const PeerAddress& address) {
  const Server* server = context_.fleets[address.app].find(address.server);
  if (server == nullptr) return;
  App& state = state_of(address.app);
  state.machines.insert(machine_of(*server));
  state.locations.emplace(server->location());
  state.call.run_soon();
}

void RollCall::suspect_server(const PeerAddress& address) {
  const Server* server = context_.fleets[address.app].find(address.server);
  if (server == nullptr) return;
  App& state = state_of(address.app);
  if (!add_machine(state, machine_of(*server))) return;
  const auto called = state.location_called_at.find(server->location());
  if (called != state.location_called_at.end() && context_.now() < called->second + kLocationCooldown) return;
  state.locations.emplace(server->location());
}

std::vector<ServerId> RollCall::whom_to_ask(const std::string& app) {
  const App& state = state_of(app);
  std::map<std::string_view, size_t> on_suspects;
  std::set<std::string_view> other_machines;
  size_t next_in_line = 0;
  const auto is_asked = [&](const Server& server) {
    const std::string& machine = machine_of(server);
    if (state.machines.contains(machine)) return ++on_suspects[machine] <= kMostOnAMachine;
    if (!state.locations.contains(server.location())) return false;
    if (other_machines.size() < kMostOtherMachines && other_machines.insert(machine).second) return true;
    return ++next_in_line <= kMostNextInLine;
  };
  std::vector<ServerId> asked;
  for (const Server* server : connected_in_line(context_.fleets[app])) {
    if (is_asked(*server)) asked.push_back(server->identity.id);
  }
  return asked;
}

void RollCall::call(const std::string& app) {
  std::vector<ServerId> asked = whom_to_ask(app);
  App& state = state_of(app);
  const Time now = context_.now();
  std::erase_if(state.called_at, [now](const auto& called) { return called.second + kEcho <= now; });
  for (const std::string& machine : state.machines) state.called_at[machine] = now;
  std::erase_if(state.location_called_at,
                [now](const auto& called) { return called.second + kLocationCooldown <= now; });
  for (const std::string& location : state.locations) state.location_called_at[location] = now;
  state.machines.clear();
  state.locations.clear();
  state.call.cool_down_for(kCooldown);
  context_.slicer.for_each(
      std::move(asked), [this, app](const ServerId& id) { router_.ask({app, id}, Json{{"type", kCheck}}, nullptr); });
}

}  // namespace fleet::service
