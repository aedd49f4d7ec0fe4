#pragma once

#include <unordered_map>

#include "config/config.h"
#include "service/index/canaries.h"
#include "service/matchmaker/match.h"

namespace fleet::service {

// Servers as the matchmaker's worker reads them while the index goes on changing. A server is copied when it is first
// listed, and again only after it has changed.
class HostCopies {
 public:
  void forget(const ServerId& id) { copies_.erase(id.str()); }

  void list(const Server& server, bool may_be_joined, Canaries::SharedOffer instead, Time now) {
    std::shared_ptr<const Copy>& copy = copies_[server.identity.id.str()];
    if (!copy) {
      const auto& joinable = server.status.joinable;
      copy = std::make_shared<Copy>(
          Copy{.identity = {.id = server.identity.id, .version = server.identity.version},
               .meta = server.status.meta,
               .location = std::string(server.location()),
               .joinable = joinable ? std::make_unique<wire::Joinable>(joinable->record) : nullptr});
    }
    list_.copies.push_back(copy);
    list_.hosts.push_back({.identity = &copy->identity,
                           .meta = &copy->meta,
                           .location = copy->location,
                           .free_sessions = server.free(config::kSessions),
                           .joinable = may_be_joined ? copy->joinable.get() : nullptr,
                           .open_seats = server.open_seats(now),
                           .free_seats = server.free(config::kPlayers),
                           .last_resort = server.status.last_resort,
                           .is_private = server.is_private(),
                           .needs_version = server.deployment_info.needs_version,
                           .instead = instead.get()});
    if (instead) list_.offers.push_back(std::move(instead));
  }

  // It owns all that its hosts point to.
  matchmaker::SharedHosts take_list() {
    const auto list = std::make_shared<List>(std::exchange(list_, {}));
    return {list, &list->hosts};
  }

 private:
  struct Copy {
    wire::Identity identity;
    wire::Meta meta;
    std::string location;
    std::unique_ptr<wire::Joinable> joinable;
  };

  struct List {
    std::vector<matchmaker::Host> hosts;
    std::vector<std::shared_ptr<const Copy>> copies;
    std::vector<Canaries::SharedOffer> offers;
  };

  std::unordered_map<std::string, std::shared_ptr<const Copy>> copies_;
  List list_;
};

}  // namespace fleet::service
