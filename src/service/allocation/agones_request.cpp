#include "service/allocation/agones_request.h"

#include <unordered_map>

#include "config/config.h"

namespace fleet::service {

namespace {

bool is_in_state(const Server& server, bool allocated) {
  if (!server.in_rotation() || server.hosts_matches() != allocated) return false;
  if (allocated) return !server.is_private();
  return wire::counter_room(server.status, std::string(config::kSessions), {}) != 0;
}

struct MachineLoad {
  int64_t allocated = 0;
  int64_t ready = 0;
};

// Servers that share an address share a machine.
std::unordered_map<std::string_view, MachineLoad> loads_of(const ServerIndex& fleet) {
  std::unordered_map<std::string_view, MachineLoad> loads;
  for (const auto& [id, server] : fleet.servers()) {
    MachineLoad& load = loads[server.identity.address];
    load.allocated += server.hosts_matches() ? 1 : 0;
    load.ready += server.in_rotation() && !server.hosts_matches() ? 1 : 0;
  }
  return loads;
}

int64_t rank_by(const AgonesRequest::Priority& priority, const Server& server, const wire::Claims& coming) {
  const auto room = (priority.of_list ? wire::list_room : wire::counter_room)(server.status, priority.key, coming);
  return !room ? INT64_MAX : priority.descending ? -*room : *room;
}

std::vector<wire::Selector> read_selectors(const Field& body) {
  std::vector<wire::Selector> selectors;
  const auto read_all = [&](const Field& list) {
    for (const Field& one : list.items(AgonesRequest::kMaxSelectors)) selectors.push_back(wire::read_selector(one));
  };
  read_all(body["gameServerSelectors"]);
  const Field preferred = body["preferredGameServerSelectors"];
  const Field required = body["requiredGameServerSelector"];
  if (!selectors.empty()) return selectors;
  read_all(preferred);
  selectors.push_back(wire::read_selector(required));
  return selectors;
}

}  // namespace

const Server* AgonesRequest::best_fit(const ServerIndex& fleet, const wire::Selector& selector, bool cautious,
                                      Random& random, const std::function<bool(const Server&)>& usable) const {
  std::unordered_map<std::string_view, MachineLoad> loads;
  const Server* best = nullptr;
  std::vector<int64_t> best_rank;
  std::vector<int64_t> rank;
  for (const auto& [id, server] : fleet.servers()) {  // By name, which settles a tie.
    if (!is_in_state(server, selector.wants_allocated)) continue;
    const wire::Claims coming = cautious ? server.pending_claims() : wire::Claims();
    if (!selector.admits(server.status, coming)) continue;

    // As for any allocation, a server whose matches crash comes last, and so does one that has players but no match.
    rank = {server.status.last_resort ? 1 : 0, server.status.sessions.empty() && server.in_use() ? 1 : 0};
    if (!distributed) {
      if (loads.empty()) loads = loads_of(fleet);
      const MachineLoad& load = loads[server.identity.address];
      rank.insert(rank.end(), {-load.allocated, -load.ready});
    }
    for (const Priority& priority : priorities) rank.push_back(rank_by(priority, server, coming));
    if (distributed) rank.push_back(static_cast<int64_t>(random.next()));

    if ((best == nullptr || rank < best_rank) && usable(server)) {
      best = &server;
      best_rank = rank;
    }
  }
  return best;
}

AgonesRequest read_agones_request(const Field& body) {
  // Ignored, these would leave a request with no selector, which any server fits.
  for (const char* key : {"spec", "selectors", "required", "preferred"}) {
    if (body.json()[key].is_null()) continue;
    body[key].fail(
        "belongs to a GameServerAllocation resource. Send the allocator service's request: the keys of its "
        "spec at the top level, with selectors named gameServerSelectors");
  }
  body["namespace"];  // The token names the app, and an app is one cluster.
  body["multiClusterSetting"];
  AgonesRequest agones_request{.selectors = read_selectors(body),
                               .distributed = wire::read_enum(body["scheduling"], {"Packed", "Distributed"}) == 1,
                               .actions = wire::read_actions(body)};
  for (const Field& one : body["priorities"].items(wire::kMaxFilters)) {
    agones_request.priorities.push_back({wire::read_enum(one["type"], {"Counter", "List"}) == 1,
                                         one["key"].text_or("", 0, wire::kMaxMetaKeyLength),
                                         wire::read_enum(one["order"], {"Ascending", "Descending"}) == 1});
    if (agones_request.priorities.back().key.empty()) one["key"].fail("is required", wire::kSenseless);
  }
  return agones_request;
}

}  // namespace fleet::service
