#include "service/allocation/shortage.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::service {

namespace {

// These stop at the first that fits, so only a mistaken request costs a pass over the fleet.
template <typename Test>
bool any_server(const ServerIndex& index, const Test& test) {
  return std::ranges::any_of(index.servers(), [&](const auto& entry) { return test(entry.second); });
}

template <typename AddNames>
std::string suggest(const ServerIndex& index, std::string_view wanted, const AddNames& add_names) {
  constexpr size_t kMaxCandidates = 100;
  std::set<std::string_view> names;
  for (const auto& [id, server] : index.servers()) {
    if (names.size() < kMaxCandidates) add_names(server, names);
  }
  names.erase("");
  if (names.empty()) return "";
  return cat("; the nearest is \"", nearest(wanted, std::vector(names.begin(), names.end())), "\"");
}

std::string explain_filters(const ServerIndex& index, const matchmaker::Filters& filters) {
  const std::string& version = filters.version;
  if (!version.empty() && !any_server(index, [&](const Server& one) { return one.identity.version == version; })) {
    return cat("no server has the version \"", version, "\"",
               suggest(index, version, [](const Server& one, auto& names) { names.insert(one.identity.version); }));
  }
  for (const auto& entry : filters.meta) {
    const matchmaker::Filters alone{.meta = {entry}};
    if (!any_server(index, [&](const Server& one) { return alone.admit("", one.status.meta, false); })) {
      return cat("no server has the meta ", entry.first, "=", entry.second);
    }
  }
  if (any_server(index,
                 [&](const Server& one) { return filters.admit(one.identity.version, one.status.meta, false); })) {
    return "the only servers that fit are of a previous version, and are for matches that name it";
  }
  return "no server passes all of these filters together";
}

}  // namespace

std::string explain_shortage(const ServerIndex& index, const wire::Claims& claims, const matchmaker::Filters& filters,
                             const std::vector<matchmaker::Offer>& offers) {
  if (index.servers().empty()) return "no server has joined this app's fleet";
  const auto is_admitted = [&](const Server& one) { return passes(one, filters); };
  const auto is_kept = [&](const matchmaker::Offer& offer) {
    return offer.needs_version && filters.admit(offer.version, offer.meta, true);
  };
  if (!any_server(index, is_admitted)) {
    if (std::ranges::none_of(offers, is_kept)) return explain_filters(index, filters);
    return "that version is kept, and has no server now: one is started for a call that waits for it";
  }

  for (const auto& claim : claims) {
    const std::string& name = claim.first;
    if (!any_server(index, [&](const Server& one) { return one.status.counters.contains(name); })) {
      return cat("no server has a counter \"", name, "\"", suggest(index, name, [](const Server& one, auto& names) {
                   for (const auto& counter : one.status.counters) names.insert(counter.first);
                 }));
    }
    if (!any_server(
            index, [&](const Server& one) { return is_admitted(one) && one.counter(name).capacity >= claim.second; })) {
      return cat("no server that fits has a ", name, " capacity of ", claim.second);
    }
  }
  return "no server has room now: all that fit are full or out of rotation";
}

}  // namespace fleet::service
