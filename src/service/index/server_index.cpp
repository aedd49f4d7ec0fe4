#include "service/index/server_index.h"

#include <algorithm>
#include <cassert>

#include "config/config.h"

namespace fleet::service {

namespace {

template <typename Counts>
void tally(Counts& counts, const typename Counts::key_type& key, bool up) {
  const auto entry = counts.try_emplace(key).first;
  entry->second = up ? entry->second + 1 : entry->second - 1;
  if (entry->second == 0) counts.erase(entry);
}

}  // namespace

const Server* ServerIndex::find(const ServerId& id) const {
  const auto found = servers_.find(id);
  return found == servers_.end() ? nullptr : &found->second;
}

const Server* ServerIndex::find_match(const std::string& id) const {
  const auto found = matches_.find(id);
  return found == matches_.end() ? nullptr : found->second;
}

std::optional<int64_t> ServerIndex::most_seats() const {
  return seat_capacities_.empty() ? std::nullopt : std::optional(seat_capacities_.rbegin()->first);
}

ServerIndex::Rank ServerIndex::rank_of(const Server& server, const std::string& counter) {
  // A game may run matches that it did not get from us, and count them.
  const bool counts_own_matches = counter != config::kPlayers && server.counter(counter).count > 0;
  Tier tier = server.in_use() ? Tier::occupied : Tier::idle;
  if (server.hosts_matches() || counts_own_matches) tier = Tier::hosting;
  return {.last_resort = server.status.last_resort,
          .is_outdated = server.deployment_info.is_outdated,
          .tier = tier,
          .node_tier = server.deployment_info.node_tier,
          .free = server.free(counter),
          .node_load = server.deployment_info.node_load,
          .idle_since = server.idle_since,
          .server = &server};
}

void ServerIndex::set_listed(const Server& server, bool listed) {
  const auto list_grants = [&](const auto& grants) {
    for (const auto& grant : grants) {
      if (listed) {
        matches_.emplace(grant.id.str(), &server);
      } else {
        const auto [first, last] = matches_.equal_range(grant.id.str());
        const auto own =
            std::find_if(first, last, [&](const auto& one) { return one.first.data() == grant.id.str().data(); });
        assert(own != last);
        matches_.erase(own);
      }
    }
  };
  list_grants(server.status.sessions);
  list_grants(server.status.backfills);

  if (!server.location().empty()) tally(locations_, std::string(server.location()), listed);
  tally(seat_capacities_, server.counter(config::kPlayers).capacity, listed);

  if (!server.in_rotation()) return;
  if (!server.is_private() && listed) open_to_all_.add(server);
  if (!server.is_private() && !listed) open_to_all_.remove(server);
  if (server.status.joinable && listed) joinable_.insert(server.identity.id);
  if (server.status.joinable && !listed) joinable_.erase(server.identity.id);
  for (const auto& [name, counter] : server.status.counters) set_ranked(name, rank_of(server, name), listed);
}

void ServerIndex::set_ranked(const std::string& counter, const Rank& rank, bool listed) {
  if (rank.free == 0) return;
  auto& locations = room_[counter];
  const auto ranks = locations.try_emplace(std::string(rank.server->location())).first;
  [[maybe_unused]] const bool has_changed = listed ? ranks->second.insert(rank).second : ranks->second.erase(rank) == 1;
  assert(has_changed);  // A server is unlisted before anything that its rank depends on changes.
  if (ranks->second.empty()) locations.erase(ranks);
  if (locations.empty()) room_.erase(counter);
}

void ServerIndex::recount(const Server& server, wire::ByName<wire::CounterStatus> counters, Time updated_at) {
  const auto write = [&](Server& own) {
    own.status.counters.swap(counters);
    own.updated_at = updated_at;
  };
  const auto is_alike = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.capacity == other.second.capacity;
  };
  if (!server.in_rotation() || !std::ranges::equal(server.status.counters, counters, is_alike)) {
    return edit(server.identity.id, write);
  }
  std::vector<Rank> before;
  before.reserve(counters.size());
  for (const auto& [name, counter] : counters) before.push_back(rank_of(server, name));
  write(const_cast<Server&>(server));
  for (auto old = before.begin(); const auto& [name, counter] : counters) {
    if (const Rank rank = rank_of(server, name); rank != *old) {
      set_ranked(name, *old, false);
      set_ranked(name, rank, true);
    }
    ++old;
  }
  if (!server.is_private()) open_to_all_.recount(server);
  changed_(server.identity.id);
}

void ServerIndex::edit(const ServerId& id, const std::function<void(Server&)>& change) {
  const auto found = servers_.find(id);
  if (found == servers_.end()) return;
  Server& server = found->second;
  set_listed(server, false);
  change(server);
  // A claim that has arrived would count twice.
  std::erase_if(server.pending, [&](const auto& entry) {
    return entry.second.is_hold ? server.find_hold(entry.first) != nullptr : server.shows_match(entry.first);
  });
  set_listed(server, true);
  changed_(found->first);
}

void ServerIndex::put(Server server) {
  const auto [entry, is_new] = servers_.try_emplace(server.identity.id);
  if (is_new) set_listed(entry->second, true);
  edit(entry->first, [&](Server& kept) {
    server.pending = std::move(kept.pending);
    server.deployment_info = std::move(kept.deployment_info);
    kept = std::move(server);
  });
}

void ServerIndex::erase(const ServerId& id) {
  const auto found = servers_.find(id);
  if (found == servers_.end()) return;
  set_listed(found->second, false);
  changed_(servers_.extract(found).key());
}

void ServerIndex::add_pending(const ServerId& id, const std::string& grant, const Pending& pending) {
  const Server* known = find(id);
  if (known == nullptr || known->pending.contains(grant)) return;
  edit(id, [&](Server& server) { server.pending[grant] = pending; });
}

void ServerIndex::remove_pending(const ServerId& id, const std::string& grant) {
  const Server* known = find(id);
  if (known == nullptr || !known->pending.contains(grant)) return;
  edit(id, [&](Server& server) { server.pending.erase(grant); });
}

const Server* ServerIndex::pick(const wire::Claims& claims, const matchmaker::Filters& filters,
                                const std::set<ServerId>& refused, const Test& also) const {
  // Of the claimed counters, `sessions` is the one that rules out most servers.
  const auto locations = room_.find(claims.contains("sessions") ? "sessions" : claims.begin()->first);
  if (locations == room_.end()) return nullptr;
  const auto fits = [&](const Rank& rank) {
    const Server& server = *rank.server;
    return passes(server, filters) && !refused.contains(server.identity.id) &&
           std::ranges::all_of(claims, [&](const auto& claim) { return server.free(claim.first) >= claim.second; }) &&
           (!also || also(server));
  };
  const auto wanted = filters.meta.find("location");
  const Rank* best = nullptr;
  for (const auto& [location, ranks] : locations->second) {
    if (wanted != filters.meta.end() && wanted->second != location) continue;
    const auto found = std::ranges::find_if(ranks, fits);
    if (found != ranks.end() && (best == nullptr || *found < *best)) best = &*found;
  }
  return best == nullptr ? nullptr : best->server;
}

std::vector<const Server*> ServerIndex::with_room(std::string_view counter) const {
  std::vector<Rank> all;
  if (const auto locations = room_.find(counter); locations != room_.end()) {
    for (const auto& [location, ranks] : locations->second) {
      const auto middle = all.insert(all.end(), ranks.begin(), ranks.end());
      std::inplace_merge(all.begin(), middle, all.end());
    }
  }
  std::vector<const Server*> servers(all.size());
  std::ranges::transform(all, servers.begin(), &Rank::server);
  return servers;
}

ServerIndex& Fleets::operator[](const std::string& app) {
  if (const auto found = indexes_.find(app); found != indexes_.end()) return found->second;
  return indexes_.try_emplace(app, [this, app](const ServerId& id) { changed_.emit(app, id); }).first->second;
}

}  // namespace fleet::service
