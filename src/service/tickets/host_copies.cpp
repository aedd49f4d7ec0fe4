#include "service/tickets/host_copies.h"

#include "config/config.h"

namespace fleet::service {

void HostCopies::list(const Server& server, bool may_be_joined, Time now) {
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
                         .is_private = server.is_private()});
}

matchmaker::SharedHosts HostCopies::take_list() {
  const auto list = std::make_shared<List>(std::exchange(list_, {}));
  return {list, &list->hosts};
}

}  // namespace fleet::service
