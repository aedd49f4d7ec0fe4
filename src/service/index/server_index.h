#pragma once

#include <set>

#include "base/signal.h"
#include "service/index/server_list.h"
#include "service/matchmaker/criteria.h"

namespace fleet::service {

inline bool passes(const Server& server, const matchmaker::Filters& filters) {
  return filters.admit(server.identity.version, server.status.meta, server.deployment_info.needs_version);
}

// One app's servers, arranged so that finding room does not take longer as the fleet grows. It only suggests: the
// agent decides.
class ServerIndex {
 public:
  using Servers = std::map<ServerId, Server>;
  using Test = std::function<bool(const Server&)>;

  explicit ServerIndex(std::function<void(const ServerId&)> changed = [](const ServerId&) {})
      : changed_(std::move(changed)) {}

  const Servers& servers() const { return servers_; }
  const Server* find(const ServerId& id) const;
  const Server* find_match(const std::string& id) const;  // Whichever shows that session or backfill.

  // For a change to what no listing depends on, and of which no watcher need hear.
  Server* find_to_annotate(const ServerId& id) { return const_cast<Server*>(find(id)); }

  void put(Server server);  // Keeps its standing, and the claims that are on their way to it.
  void edit(const ServerId& id, const std::function<void(Server&)>& change);
  // The commonest edit by far, at a third of the cost.
  void recount(const Server& server, wire::ByName<wire::CounterStatus> counters, Time updated_at);
  void erase(const ServerId& id);
  void add_pending(const ServerId& id, const std::string& grant, const Pending& pending);
  void remove_pending(const ServerId& id, const std::string& grant);

  // By Rank.
  const Server* pick(const wire::Claims& claims, const matchmaker::Filters& filters, const std::set<ServerId>& refused,
                     const Test& also = nullptr) const;
  std::vector<const Server*> with_room(std::string_view counter) const;  // In that order.
  const std::set<ServerId>& joinable() const { return joinable_; }
  const ServerList& open_to_all() const { return open_to_all_; }  // In rotation, with no private match.

  const wire::ByName<size_t>& locations() const { return locations_; }  // With how many servers each has.
  std::optional<int64_t> most_seats() const;                            // The largest `players` capacity.

 private:
  // Servers that host matches fill up first, so that the others can be scaled down. Players who came on their own are
  // the last to have a match put on top of them.
  enum class Tier : uint8_t { hosting, idle, occupied };

  struct Rank {
    bool last_resort;
    bool is_outdated;
    Tier tier;
    int64_t node_tier;  // A studio's own machines first, so that rented ones can be given back.
    int64_t free;
    int64_t node_load;  // The fullest node first, so that the emptiest can be given back.
    Time idle_since;
    const Server* server;

    bool operator==(const Rank&) const = default;
    bool operator<(const Rank& other) const {
      return std::tie(last_resort, is_outdated, tier, node_tier, free, other.node_load, idle_since,
                      server->identity.id) < std::tie(other.last_resort, other.is_outdated, other.tier, other.node_tier,
                                                      other.free, node_load, other.idle_since,
                                                      other.server->identity.id);
    }
  };

  static Rank rank_of(const Server& server, const std::string& counter);
  void set_listed(const Server& server, bool listed);
  void set_ranked(const std::string& counter, const Rank& rank, bool listed);

  std::function<void(const ServerId&)> changed_;
  Servers servers_;
  std::unordered_multimap<std::string_view, const Server*> matches_;
  wire::ByName<wire::ByName<std::set<Rank>>> room_;  // By counter, then by location.
  std::set<ServerId> joinable_;
  ServerList open_to_all_;
  wire::ByName<size_t> locations_;
  std::map<int64_t, size_t> seat_capacities_;
};

// Every app's index.
class Fleets {
 public:
  ServerIndex& operator[](const std::string& app);
  std::map<std::string, ServerIndex>& all() { return indexes_; }
  using Changed = std::function<void(const std::string& app, const ServerId& server)>;
  void on_change(Changed changed) { changed_.connect(std::move(changed)); }

 private:
  std::map<std::string, ServerIndex> indexes_;
  Signal<const std::string&, const ServerId&> changed_;
};

}  // namespace fleet::service
