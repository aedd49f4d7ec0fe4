#pragma once

#include <memory>

#include "base/codec.h"
#include "wire/reports.h"

namespace fleet::service {

inline constexpr size_t kKeptExits = 10;

// A grant that is on its way to a server.
struct Pending {
  wire::Claims claims;
  bool is_hold = false;
  bool is_private = false;
};

// What a server is to the deployment that started it. It is all empty for one that someone started by hand.
struct DeploymentInfo {
  std::string deployment;
  std::string node;
  int64_t node_tier = 0;  // As the planner has it.
  int64_t node_load = 0;
  bool is_outdated = false;    // It is about to be replaced.
  int64_t canary_percent = 0;  // While its deployment has a canary.
  bool is_canary = false;
  bool needs_version = false;  // It is of a previous revision, and only for matches that name its version.
  int64_t revision = 0;
  bool operator==(const DeploymentInfo&) const = default;
};

// What a server with no agent has said in its heartbeat, beyond what an agent would.
struct HeartbeatInfo {
  RawJson meta;  // Its values may be of any type.
  uint16_t probe_port = 0;
  std::string source;  // Where the heartbeat came from.
  bool is_trusted = false;
  std::string credential;  // Of the token that listed it.
};

// Which server it is and how players reach it, as every answer that names one says.
struct Endpoint {
  struct Port {
    std::string name;
    uint16_t port = 0;

    static void fields(auto& self, auto& field) { field("name", self.name)("port", self.port); }
  };

  ServerId server;
  std::string address;
  uint16_t port = 0;  // The first of them, if there is one.
  std::vector<Port> ports;
  std::string version;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server)("ip", self.address).or_null("port", self.port)("ports", self.ports);
    field.or_null("version", self.version);
  }
};

// What Discovery knows of one server: its agent's last word, which may be stale.
struct Server {
  wire::Identity identity;  // With an address.
  std::string agent_instance;
  std::string agent_version;
  bool address_is_a_proxys = false;
  wire::Status status;
  std::vector<wire::Exit> exits;  // Oldest first.
  Time updated_at;
  Time idle_since;                // When it joined, or was last in use.
  Time rotation_since;            // When its agent last came into rotation, or went out of it.
  std::string owner;              // The instance of Discovery that has, or last had, its socket.
  Time hung_up_at = kNever;       // When that socket closed, or fell silent.
  Time orphaned_at = kNever;      // When we found that instance gone.
  Time owner_back_at;             // When we last found it back, as after a pause.
  wire::ByName<Pending> pending;  // By id.

  DeploymentInfo deployment_info;
  std::shared_ptr<const HeartbeatInfo> external;
  std::vector<wire::SessionStatus> awaited;  // Matches that have left its status, of whose ends it has yet to tell.

  void add_exit(wire::Exit exit);

  bool connected() const { return cut_off_at() == kNever; }
  Time cut_off_at() const { return std::min(hung_up_at, orphaned_at); }
  wire::Lifecycle lifecycle() const;
  bool in_rotation() const { return connected() && status.lifecycle.state != wire::State::draining; }

  bool in_use() const { return status.in_use || !pending.empty(); }
  bool hosts_matches() const;  // Or is about to.
  bool is_private() const;
  bool is_loading(std::string_view id) const;

  wire::CounterStatus counter(std::string_view name) const;
  wire::Claims pending_claims() const;
  int64_t pending_on(std::string_view name) const;
  int64_t free(std::string_view name) const { return std::max<int64_t>(counter(name).free - pending_on(name), 0); }
  int64_t open_seats(Time now) const;                    // That a backfill could take.
  int64_t seats_for_players() const;                     // That a player's own token could hold.
  const wire::JoinableStatus* joinable(Time now) const;  // While it is live.

  std::string_view location() const;
  std::string detail() const;                   // What an operator should know of it, in words.
  bool shows_match(std::string_view id) const;  // As a session or a backfill.
  const wire::HoldStatus* find_hold(std::string_view id) const;
  // To players.
  bool shows_label(std::string_view key) const { return !status.has_private_labels || wire::is_platform_key(key); }
  bool is_trusted() const { return !external || external->is_trusted; }
  Endpoint endpoint() const;
};

// As the store keeps it.
Json to_json(const Server& server);
Server read_server(const Field& record);

}  // namespace fleet::service
