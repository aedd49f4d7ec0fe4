#pragma once

// The `data` of the events of servers and matches.

#include "service/answer.h"
#include "service/index/server.h"
#include "service/registry/evidence_data.h"
#include "service/registry/verdict.h"

namespace fleet::service {

struct ExitAnswer {
  static constexpr std::string_view kSchemaName = "Exit";

  wire::Exit exit;

  static void fields(auto& self, auto& field) {
    field(one_of("reason", wire::kExitReasons), name_of(self.exit.reason, wire::kExitReasons));
    field("exitCode", self.exit.code).or_null("signal", self.exit.signal).or_null("detail", self.exit.detail);
    field("at", self.exit.at)(about("allocationIds", "The sessions that ended with it, up to 16"), self.exit.sessions);
  }
};

// What each of these events begins with. It must not outlive the server.
struct EventServer {
  std::string_view id;
  std::string_view deployment;
  std::string_view version;
  std::string_view location;

  static void fields(auto& self, auto& field) {
    field("serverId", self.id).or_null("deployment", self.deployment).or_null("version", self.version);
    field.or_null("location", self.location);
  }
};

struct ServerJoined {
  EventServer server;
  Endpoint endpoint;

  static void fields(auto& self, auto& field) {
    EventServer::fields(self.server, field);
    field("ip", self.endpoint.address).or_null("port", self.endpoint.port)("ports", self.endpoint.ports);
  }
};

struct ServerLeft {
  static constexpr std::array<std::string_view, 4> kReasons = {"shutdown", "replaced", "removed", "lost"};

  EventServer server;
  std::string_view reason;

  static void fields(auto& self, auto& field) {
    EventServer::fields(self.server, field);
    field(one_of("reason", kReasons), self.reason);
  }
};

struct ServerCrashed {
  EventServer server;
  ExitAnswer exit;

  static void fields(auto& self, auto& field) {
    EventServer::fields(self.server, field);
    field("exit", self.exit);
  }
};

// The `roster` of a match's context. It may be large, so it is copied only as it is written.
struct MatchRoster {
  std::span<const Json> entries;

  friend Json to_json(MatchRoster roster) { return Json::Array(roster.entries.begin(), roster.entries.end()); }
};

struct MatchStarted {
  EventServer server;
  std::string_view id;
  std::string_view outcome;
  Time started_at;
  MatchRoster roster;
  std::string_view node;
  int64_t revision = 0;

  static void fields(auto& self, auto& field) {
    EventServer::fields(self.server, field);
    field("allocationId", self.id)(one_of("outcome", wire::kMatchOutcomes), self.outcome);
    field("startedAt", self.started_at)("roster", self.roster);
    field.or_null("node", self.node).or_null("revision", self.revision);
  }
};

struct MatchEnded {
  MatchStarted match;
  Time ended_at;
  Json result;
  std::optional<ExitAnswer> exit;
  std::vector<VisitAnswer> played;
  std::optional<UsageAnswer> usage;
  std::string_view trouble;
  std::string verdict;

  static void fields(auto& self, auto& field) {
    MatchStarted::fields(self.match, field);
    field("endedAt", self.ended_at)(about("result", "As the game gave it"), self.result)("exit", self.exit);
    field(about("played", "Each stay of a player whom the game has named"), self.played)("usage", self.usage);
    field.or_null(one_of("trouble", kMatchTroubles, "The gravest that its server had"), self.trouble)
        .or_null("verdict", self.verdict);
  }
};

// The history keeps this beside its match's events.
struct MatchFileAnswer {
  wire::MatchFile file;

  static void fields(auto& self, auto& field) {
    field("id", self.file.id)("name", self.file.name)("size", self.file.size)("uploaded", self.file.is_uploaded);
    field.or_null("url", self.file.url);
  }
};

}  // namespace fleet::service
