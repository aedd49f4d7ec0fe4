#pragma once

// What callers are told of deployments. It has nothing of the templates but their versions: a URL or a variable may
// hold a secret, and `read` is enough for this.

#include "service/api/handlers.h"

namespace fleet::api {

Shape shape_for(Of<planner::Amount> type);
Shape shape_for(Of<planner::Scale> type);

struct RejectedRevision {
  int64_t revision = 0;
  std::optional<std::string> version;
  std::string reason;

  static void fields(auto& self, auto& field) {
    field("revision", self.revision)("version", self.version)("reason", self.reason);
  }
};

struct RolloutPolicy {
  planner::Amount surge;
  int64_t canary_percent = 0;
  int64_t ready_timeout_seconds = 0;

  static void fields(auto& self, auto& field) {
    field("surge", self.surge)(about("canary", "Percent of the matches"), self.canary_percent);
    field("readyTimeoutSeconds", self.ready_timeout_seconds);
  }
};

struct DeploymentLocation {
  std::string location;
  planner::Scale scale;
  LocationDemand demand;

  static void fields(auto& self, auto& field) {
    field.or_null("location", self.location)("scale", self.scale);
    LocationDemand::fields(self.demand, field);
  }
};

struct RevisionServers {
  int64_t revision = 0;
  std::optional<std::string> version;
  std::string location;
  std::array<int64_t, 5> by_state{};  // By planner::ReplicaState.

  static void fields(auto& self, auto& field) {
    const auto& [starting, ready, in_use, out_of_rotation, leaving] = self.by_state;
    field("revision", self.revision)("version", self.version).or_null("location", self.location);
    field("starting", starting)("ready", ready)("inUse", in_use)("outOfRotation", out_of_rotation)("leaving", leaving);
  }
};

struct RevisionAnswer {
  int64_t revision = 0;
  std::string version;
  Time created_at;
  bool is_good = false;

  static void fields(auto& self, auto& field) {
    field("revision", self.revision)("version", self.version)("createdAt", self.created_at)("good", self.is_good);
  }
};

struct LaunchFailure {
  ServerId server;
  std::string node;
  int64_t revision = 0;
  Time at;
  std::string reason;
  std::vector<std::string> last_lines;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server)("node", self.node)("revision", self.revision)("at", self.at);
    field("reason", self.reason)("lastLines", self.last_lines);
  }
};

struct DeploymentAnswer {
  static constexpr std::string_view kSchemaName = "Deployment";
  static constexpr std::array<std::string_view, 2> kProviders = {"nodes", "kubernetes"};
  static constexpr std::array<std::string_view, 7> kStates = {"trial",    "failed",   "canary",   "rolling",
                                                              "complete", "removing", "set_aside"};

  std::string name;
  std::string_view provider;
  int64_t revision = 0;
  std::string version;
  std::string_view state;
  std::optional<std::string> failure;
  std::optional<RejectedRevision> rolled_back_from;
  std::vector<std::string> conditions;
  RolloutPolicy rollout;
  std::vector<DeploymentLocation> locations;
  std::vector<RevisionServers> servers;
  std::vector<RevisionAnswer> revisions;
  std::optional<LaunchFailure> last_failure;

  static void fields(auto& self, auto& field) {
    field("name", self.name).or_null(one_of("provider", kProviders, "Null while it is set aside"), self.provider);
    field("revision", self.revision)("version", self.version)(one_of("state", kStates), self.state);
    field("failure", self.failure)("rolledBackFrom", self.rolled_back_from)("waitingFor", self.conditions);
    field("rollout", self.rollout)("locations", self.locations)("servers", self.servers);
    field("revisions", self.revisions)("lastFailure", self.last_failure);
  }
};

struct DeploymentList {
  std::vector<DeploymentAnswer> deployments;

  static void fields(auto& self, auto& field) { field("deployments", self.deployments); }
};

struct DeploymentChange {
  static constexpr std::string_view kAnswerName = "DeploymentChange";

  std::string name;
  int64_t revision = 0;
  std::string version;
  std::string_view state;
  bool has_changed = false;
  bool is_new_revision = false;

  static void fields(auto& self, auto& field) {
    field("name", self.name)("revision", self.revision)("version", self.version);
    field(one_of("state", planner::kStages), self.state)("changed", self.has_changed);
    field("newRevision", self.is_new_revision);
  }
};

}  // namespace fleet::api
