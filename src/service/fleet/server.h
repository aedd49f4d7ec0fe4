#pragma once

#include <vector>

#include "wire/reports.h"

namespace fleet::service {

inline constexpr size_t kKeptExits = 10;

// What Discovery knows of one server: its agent's last word, which may be stale.
struct Server {
  wire::Identity identity;  // With an address.
  std::string agent_instance;
  std::string agent_version;
  wire::Status status;
  std::vector<wire::Exit> exits;  // Oldest first.
  Time updated_at;
  std::string owner;                   // The instance of Discovery that has, or last had, its socket.
  Time hung_up_at = kNever;            // When that socket closed.
  Time orphaned_at = kNever;           // When we found that instance gone.
  wire::ByName<wire::Claims> pending;  // On their way to it, by id.

  void add_exit(wire::Exit exit);

  bool connected() const { return cut_off_at() == kNever; }
  Time cut_off_at() const { return std::min(hung_up_at, orphaned_at); }
  wire::Lifecycle lifecycle() const;
  bool in_rotation() const { return connected() && status.lifecycle.state != wire::State::draining; }

  wire::CounterStatus counter(std::string_view name) const;
  int64_t pending_on(std::string_view name) const;
  int64_t free(std::string_view name) const { return std::max<int64_t>(counter(name).free - pending_on(name), 0); }
  int64_t open_seats(Time now) const;                    // That a backfill could take.
  const wire::JoinableStatus* joinable(Time now) const;  // While it is live.

  std::string_view location() const;
  bool shows(std::string_view id) const;  // As a session, a backfill or a hold.
  Json endpoint() const;                  // serverId, ip and port.
};

// As the store keeps it.
Json to_json(const Server& server);
Server read_server(const Field& record);

}  // namespace fleet::service
