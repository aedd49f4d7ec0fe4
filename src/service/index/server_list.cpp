#include "service/index/server_list.h"

#include <algorithm>
#include <cassert>

#include "config/config.h"
#include "service/index/case_folding.h"

namespace fleet::service {

ListEntry::ListEntry(const Server& of)
    : server(&of),
      id(of.identity.id.str()),
      folded_name(fold_case(of.identity.name)),
      version(of.identity.version),
      location(of.location()),
      has_private_labels(of.status.has_private_labels),
      needs_version(of.deployment_info.needs_version) {
  recount();
  folded_meta.reserve(of.status.meta.size());
  for (const auto& [key, value] : of.status.meta) folded_meta.emplace_back(key, fold_case(value));
}

void ListEntry::recount() {
  players = server->counter(config::kPlayers);
  players.free = server->free(config::kPlayers);
  updated_at = server->updated_at;
}

std::optional<std::string_view> ListEntry::folded_value(std::string_view key, bool sees_private_labels) const {
  if (has_private_labels && !sees_private_labels && !wire::is_platform_key(key)) return std::nullopt;
  const auto found = std::ranges::partition_point(folded_meta, [key](const auto& one) { return one.first < key; });
  if (found == folded_meta.end() || found->first != key) return std::nullopt;
  return found->second;
}

void ServerList::add(const Server& server) {
  places_.emplace(&server, entries_.size());
  entries_.emplace_back(server);
  assert(places_.size() == entries_.size());
}

void ServerList::remove(const Server& server) {
  const size_t place = places_.at(&server);
  places_[entries_.back().server] = place;
  std::swap(entries_[place], entries_.back());
  entries_.pop_back();
  places_.erase(&server);
}

}  // namespace fleet::service
