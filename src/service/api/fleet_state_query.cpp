#include "service/api/fleet_state_query.h"

#include "base/text.h"
#include "service/index/trouble.h"

namespace fleet::api {

std::string_view state_of(const service::Server& server) {
  return server.external ? "external" : name_of(server.lifecycle().state, wire::kStates);
}

service::Page FleetStateQuery::cut(service::Indexes indexes, Time now) const {
  const auto admits = [&](const service::Server& server) {
    return (state.empty() || state == state_of(server)) &&
           (trouble.empty() || trouble == name_of(service::trouble_of(server, now), service::kTroubles)) &&
           (finds(server.identity.id.str()) || finds(server.identity.name) || finds(server.location()) ||
            finds(server.deployment_info.deployment) || finds(server.deployment_info.node));
  };
  std::vector<const service::Server*> all;
  for (const service::ServerIndex* index : indexes) {
    for (const auto& [id, server] : index->servers()) {
      if (admits(server)) all.push_back(&server);
    }
  }
  const auto first = all.begin() + static_cast<ptrdiff_t>(std::min(offset, all.size()));
  const auto last = first + static_cast<ptrdiff_t>(std::min<size_t>(limit, all.end() - first));
  if (in_natural_order) {
    const auto is_before = [](const service::Server* one, const service::Server* other) {
      return is_naturally_before(one->identity.id.str(), other->identity.id.str());
    };
    if (offset > 0) std::nth_element(all.begin(), first, all.end(), is_before);
    std::partial_sort(first, last, all.end(), is_before);
  }
  return {.servers = {first, last}, .total = all.size()};
}

Result<FleetStateQuery> read_fleet_state_query(const Query& query) {
  constexpr size_t kMaxSearchBytes = 512;
  FleetStateQuery fleet_query;
  for (const auto& [name, value] : query) {
    if (name == "search" && value.size() > kMaxSearchBytes) return Error{"search may have 512 bytes"};
    if (name == "search" && !trim(value).empty()) {
      fleet_query.search = config::Pattern::literal_in_any_case(trim(value));
    }
    if (name == "state") fleet_query.state = value;
    if (name == "trouble") fleet_query.trouble = value;
    if (name == "sort") fleet_query.in_natural_order = value == "natural";
    if (name != "offset" && name != "limit") continue;
    const int64_t number = parse_integer(value).value_or(-1);
    if (number < 0) return Error{name + " must be a whole number, 0 or more"};
    (name == "offset" ? fleet_query.offset : fleet_query.limit) = static_cast<size_t>(number);
  }
  return fleet_query;
}

}  // namespace fleet::api
