#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "service/fleet/catalog.h"
#include "service/fleet/server.h"
#include "service/matchmaker/criteria.h"

namespace fleet::service {

// One app's servers, arranged so that finding room does not take longer as the fleet grows. It only suggests: the
// agent decides.
class Index {
 public:
  using Servers = std::map<ServerId, Server>;

  explicit Index(std::function<void()> changed) : changed_(std::move(changed)) {}

  const Servers& servers() const { return servers_; }
  const Server* find(const ServerId& id) const;
  const Server* find_grant(const std::string& id) const;  // Whichever shows that session, backfill or hold.

  void put(Server server);  // Keeps the claims that are on their way to it.
  void edit(const ServerId& id, const std::function<void(Server&)>& change);
  void erase(const ServerId& id);
  void add_pending(const ServerId& id, const std::string& grant, const wire::Claims& claims);
  void remove_pending(const ServerId& id, const std::string& grant);

  // Partly used servers first, so that empty ones can be scaled down.
  const Server* pick(const wire::Claims& claims, const matchmaker::Filters& filters,
                     const std::set<ServerId>& refused) const;
  std::vector<const Server*> with_room(std::string_view counter) const;  // In that order.
  const std::set<ServerId>& joinable() const { return joinable_; }
  const Catalog& in_rotation() const { return in_rotation_; }

 private:
  struct Rank {
    bool unused;
    int64_t free;
    const Server* server;
    bool operator<(const Rank& other) const {
      return std::tie(unused, free, server->identity.id) <
             std::tie(other.unused, other.free, other.server->identity.id);
    }
  };

  void set_listed(const Server& server, bool listed);

  std::function<void()> changed_;
  Servers servers_;
  std::unordered_multimap<std::string_view, const Server*> grants_;
  wire::ByName<wire::ByName<std::set<Rank>>> room_;  // By counter, then by location.
  std::set<ServerId> joinable_;
  Catalog in_rotation_;
};

// Every app's index.
class Fleets {
 public:
  Index& operator[](const std::string& app);
  std::map<std::string, Index>& all() { return indexes_; }
  void on_change(std::function<void(const std::string& app)> changed) { changed_ = std::move(changed); }

 private:
  std::map<std::string, Index> indexes_;
  std::function<void(const std::string&)> changed_;
};

}  // namespace fleet::service
