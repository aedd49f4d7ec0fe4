#include "service/api/fleet_state_query.h"

#include "base/text.h"
#include "service/index/trouble.h"

namespace fleet::api {

namespace {

// Without a terminal's, Quake's and Minecraft's colour codes, as a person sees it and would search for it.
std::string name_as_shown(const std::string& name) {
  constexpr std::string_view kSection = "§";
  const std::string plain = printable(name);
  std::string shown;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto is_code = [&](std::string_view mark, std::string_view letters) {
      return rest.starts_with(mark) && rest.find_first_of(letters, mark.size()) == mark.size();
    };
    if (is_code("^", "0123456789")) {
      rest.remove_prefix(2);
    } else if (is_code(kSection, "0123456789abcdefklmnor")) {
      rest.remove_prefix(kSection.size() + 1);
    } else {
      shown += rest.front();
      rest.remove_prefix(1);
    }
  }
  return shown;
}

}  // namespace

std::string_view state_of(const service::Server& server) {
  return server.external ? "external" : name_of(server.lifecycle().state, wire::kStates);
}

service::Page FleetStateQuery::cut(service::Indexes indexes, Time now) const {
  const auto admits = [&](const service::Server& server) {
    return (state.empty() || state == state_of(server)) &&
           (trouble.empty() || trouble == name_of(service::trouble_of(server, now), service::kTroubles)) &&
           (deployment.empty() || deployment == server.deployment_info.deployment) &&
           (node.empty() || node == server.deployment_info.node) &&
           (finds(server.identity.id.str()) || finds(server.identity.name) || finds(server.location()) ||
            finds(server.deployment_info.deployment) || finds(server.deployment_info.node) ||
            finds(name_as_shown(server.identity.name)));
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
    if (name == "deployment") fleet_query.deployment = value;
    if (name == "node") fleet_query.node = value;
    if (name == "sort") fleet_query.in_natural_order = value == "natural";
    if (name != "offset" && name != "limit") continue;
    const int64_t number = parse_integer(value).value_or(-1);
    if (number < 0) return Error{name + " must be a whole number, 0 or more"};
    (name == "offset" ? fleet_query.offset : fleet_query.limit) = static_cast<size_t>(number);
  }
  return fleet_query;
}

}  // namespace fleet::api
