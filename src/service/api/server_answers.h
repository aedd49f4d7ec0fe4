#pragma once

// What players, backends and operators are told of servers.

#include "service/api/handlers.h"
#include "service/players/answers.h"

namespace fleet::api {

struct ListedServer {
  static constexpr std::array<std::string_view, 2> kTiers = {"agent", "heartbeat"};

  service::Endpoint endpoint;
  std::string name;
  wire::CounterStatus players;
  Passed<AnyObject> meta;
  std::string_view tier;
  bool is_trusted = false;

  static void fields(auto& self, auto& field) {
    service::Endpoint::fields(self.endpoint, field);
    field("name", self.name)("players", self.players.count)("maxPlayers", self.players.capacity);
    field(about("meta", "An agent's values are text; a heartbeat's are of any type"), self.meta);
    field(one_of("tier", kTiers), self.tier);
    field(about("trusted", "False if it was listed with an open app's heartbeat token, which anyone may have"),
          self.is_trusted);
  }
};

struct ServerList {
  std::vector<ListedServer> servers;
  size_t total = 0;
  size_t limit = 0;
  size_t offset = 0;

  static void fields(auto& self, auto& field) {
    field("servers", self.servers)("totalServers", self.total)("returned", self.servers.size());
    field("limit", self.limit)("offset", self.offset);
  }
};

struct CounterAnswer {
  int64_t count = 0;
  int64_t capacity = 0;

  static void fields(auto& self, auto& field) { field("count", self.count)("capacity", self.capacity); }
};

struct ServerState {
  static constexpr std::string_view kSchemaName = "Server";
  static constexpr std::array<std::string_view, 5> kStates = {"ready", "allocated", "in_session", "draining",
                                                              "external"};

  ListedServer listed;
  std::string_view state;
  std::string_view reason;
  players::ProbeAnswer probe;
  std::string detail;
  std::string deployment;
  std::string node;
  bool in_use = false;
  bool is_private = false;
  std::optional<wire::ByName<CounterAnswer>> counters;
  std::optional<wire::Claims> pending_claims;
  Time updated_at;
  std::optional<Time> disconnected_at;
  std::string config_error;
  std::optional<service::ExitAnswer> last_exit;

  static void fields(auto& self, auto& field) {
    ListedServer::fields(self.listed, field);
    field(one_of("state", kStates), self.state).or_null(one_of("reason", wire::kReasons), self.reason);
    players::ProbeAnswer::fields(self.probe, field);
    field.or_null("detail", self.detail).or_null("deployment", self.deployment).or_null("node", self.node);
    field(about("inUse", "It has a session, a player or a hold, or one is on its way"), self.in_use);
    field("private", self.is_private)("counters", self.counters);
    field(about("pendingClaims", "What grants on their way will take, by counter"), self.pending_claims);
    field("updatedAt", self.updated_at)("disconnectedAt", self.disconnected_at);
    field.or_null("configError", self.config_error)("lastExit", self.last_exit);
  }
};

struct SpooledFile {};  // For Passed: a match file, in its agent's words.

struct WholeServer {
  ServerState state;
  bool is_connected = false;
  std::string agent_version;
  bool is_retiring = false;
  Passed<AnyObject> status;
  std::vector<service::ExitAnswer> exits;
  Passed<std::vector<SpooledFile>> artifacts{Json::array()};

  static void fields(auto& self, auto& field) {
    ServerState::fields(self.state, field);
    field("connected", self.is_connected)("agentVersion", self.agent_version)("retiring", self.is_retiring);
    field(about("status", "The agent's own status frame"), self.status)("exits", self.exits);
    field("artifacts", self.artifacts);
  }
};

struct ServerCounts {
  size_t total = 0;
  int64_t ready = 0;
  int64_t allocated = 0;
  int64_t in_session = 0;
  int64_t draining = 0;
  size_t external = 0;

  static void fields(auto& self, auto& field) {
    field("total", self.total)("ready", self.ready)("allocated", self.allocated)("inSession", self.in_session);
    field("draining", self.draining)("external", self.external);
  }
};

struct RetirementAnswer {
  ServerId server;
  std::string version;
  bool exits = false;
  bool is_away = false;
  std::optional<Time> expires_at;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server).or_null("version", self.version)("exit", self.exits)("away", self.is_away);
    field(about("expiresAt", "Epoch milliseconds, while it is away"), self.expires_at);
  }
};

struct DeploymentDemand {
  std::string deployment;
  std::string location;
  LocationDemand demand;

  static void fields(auto& self, auto& field) {
    field("deployment", self.deployment).or_null("location", self.location);
    LocationDemand::fields(self.demand, field);
  }
};

// All of fleet-state but its servers, which are written one at a time.
struct FleetSummary {
  size_t matching = 0;
  ServerCounts counts;
  std::vector<RetirementAnswer> retirements;
  std::optional<int64_t> desired_ready_servers;
  std::vector<DeploymentDemand> demand;

  static void fields(auto& self, auto& field) {
    field("matching", self.matching)("counts", self.counts)("retirements", self.retirements);
    field("desiredReadyServers", self.desired_ready_servers)("desiredByDeployment", self.demand);
  }
};

Shape shape_for(Of<SpooledFile> type);

}  // namespace fleet::api
