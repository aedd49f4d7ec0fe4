#include "service/index/server.h"

#include <algorithm>

#include "config/config.h"

namespace fleet::service {

void Server::add_exit(wire::Exit exit) {
  // An agent that cannot tell whether they were read reports the same ones again.
  if (std::ranges::count(exits, exit.at, &wire::Exit::at) > 0) return;
  exits.push_back(std::move(exit));
  if (exits.size() > kKeptExits) exits.erase(exits.begin());
}

wire::Lifecycle Server::lifecycle() const {
  wire::Facts facts = wire::facts_behind(status.lifecycle);
  facts.disconnected = !connected();
  facts.claim_on_its_way = pending_on(config::kSessions) > 0;
  return wire::lifecycle_of(facts);
}

bool Server::hosts_matches() const {
  return !status.sessions.empty() || std::ranges::any_of(pending, [](const auto& one) { return !one.second.is_hold; });
}

bool Server::is_private() const {
  return std::ranges::any_of(status.sessions, &wire::SessionStatus::is_private) ||
         std::ranges::any_of(pending, [](const auto& one) { return one.second.is_private; });
}

wire::CounterStatus Server::counter(std::string_view name) const {
  const auto found = status.counters.find(name);
  return found == status.counters.end() ? wire::CounterStatus() : found->second;
}

wire::Claims Server::pending_claims() const {
  wire::Claims all;
  for (const auto& [id, grant] : pending) {
    for (const auto& [name, amount] : grant.claims) all[name] += amount;
  }
  return all;
}

int64_t Server::pending_on(std::string_view name) const {
  int64_t sum = 0;
  for (const auto& [id, grant] : pending) {
    if (const auto claim = grant.claims.find(name); claim != grant.claims.end()) sum += claim->second;
  }
  return sum;
}

const wire::JoinableStatus* Server::joinable(Time now) const {
  return status.joinable && now < updated_at + status.joinable->record.ttl ? &*status.joinable : nullptr;
}

int64_t Server::open_seats(Time now) const {
  if (joinable(now) == nullptr || !in_rotation() || status.backfills.size() >= wire::kMaxBackfills) return 0;
  const int64_t offered = status.joinable->record.open_seats - pending_on(config::kPlayers);
  return std::clamp<int64_t>(std::min(offered, free(config::kPlayers)), 0, wire::kMaxSessionSize);
}

int64_t Server::seats_for_players() const {
  const int64_t seats = free(config::kPlayers);
  if (std::ranges::none_of(status.sessions, &wire::SessionStatus::has_roster)) return seats;
  return status.joinable ? std::clamp<int64_t>(status.joinable->record.open_seats, 0, seats) : 0;
}

std::string Server::detail() const {
  if (!address_is_a_proxys) return status.detail;
  return cat(status.detail, status.detail.empty() ? "" : "; ",
             "its address is a proxy's: give Discovery --trusted-proxy, or the agent --address");
}

std::string_view Server::location() const {
  const auto found = status.meta.find("location");
  return found == status.meta.end() ? std::string_view() : found->second;
}

bool Server::shows_match(std::string_view id) const {
  const auto has_id = [&](const auto& grant) { return grant.id.str() == id; };
  return std::ranges::any_of(status.sessions, has_id) || std::ranges::any_of(status.backfills, has_id);
}

bool Server::is_loading(std::string_view id) const {
  return std::ranges::any_of(status.sessions, [&](const auto& one) { return one.is_loading && one.id.str() == id; });
}

const wire::HoldStatus* Server::find_hold(std::string_view id) const {
  const auto found = std::ranges::find_if(status.holds, [&](const auto& hold) { return hold.id.str() == id; });
  return found == status.holds.end() ? nullptr : &*found;
}

Endpoint Server::endpoint() const {
  Endpoint endpoint{.server = identity.id, .address = identity.address, .version = identity.version};
  for (const wire::Port& port : identity.ports) endpoint.ports.push_back({port.name, port.port});
  if (!identity.ports.empty()) endpoint.port = identity.ports.front().port;
  return endpoint;
}

Json to_json(const Server& server) {
  Json record{{"owner", server.owner},
              {"hung_up_at", encode(server.hung_up_at)},
              {"updated_at", server.updated_at},
              {"idle_since", server.idle_since},
              {"rotation_since", server.rotation_since},
              {"address_is_a_proxys", server.address_is_a_proxys},
              {"agent", {{"instance_id", server.agent_instance}, {"version", server.agent_version}}},
              {"server", to_json(server.identity)},
              {"status", to_json(server.status)},
              {"exits", encode(server.exits)}};
  for (const wire::SessionStatus& one : server.awaited) record.at("awaited").add(one.id.str(), one.started_at);
  return record;
}

Server read_server(const Field& record) {
  Server server{.identity = wire::read_identity(record["server"]),
                .agent_instance = record["agent"]["instance_id"].json().text(),
                .agent_version = record["agent"]["version"].json().text(),
                .address_is_a_proxys = record["address_is_a_proxys"].boolean_or(false),
                .status = wire::read_status(record["status"]),
                .updated_at = record["updated_at"].time(),
                .idle_since = decode<Time>(record["idle_since"].json()),
                .rotation_since = decode<Time>(record["rotation_since"].json()),
                .owner = record["owner"].json().text(),
                .hung_up_at = record["hung_up_at"] ? record["hung_up_at"].time() : kNever};
  // The earliest records of this format do not say, and what is not known to be idle is in use.
  if (!record["status"]["in_use"]) server.status.in_use = true;
  for (const Json& exit : record["exits"].json().items()) server.exits.push_back(wire::read_exit(exit));
  for (const auto& [id, started_at] : record["awaited"].json().members()) {
    server.awaited.push_back({.id = AllocationId(id), .started_at = decode<Time>(started_at)});
  }
  return server;
}

}  // namespace fleet::service
