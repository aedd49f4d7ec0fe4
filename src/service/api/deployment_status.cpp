// How a deployment stands.

#include <cmath>

#include "service/api/deployment_answers.h"
#include "service/planner/deployment_spec.h"

namespace fleet::api {

namespace {

using planner::Deployment;

struct RejectedRevision {
  const Deployment& deployment = kBlank<Deployment>;

  static void fields(auto& self, auto& field) {
    field("revision", self.deployment.rejected)("version", version_of(self.deployment, self.deployment.rejected));
    field("reason", self.deployment.why)(about("requested", "By an operator"),
                                         self.deployment.was_rolled_back_on_request());
  }
};

struct FallbackRevision {
  int64_t revision = 0;
  std::string version;

  static void fields(auto& self, auto& field) { field("revision", self.revision)("version", self.version); }
};

struct PreviousRevision {
  int64_t revision = 0;
  std::string version;
  Time until;

  static void fields(auto& self, auto& field) {
    field("revision", self.revision)("version", self.version);
    field(about("until", "Up to then, a match that names this version starts a server of it"), self.until);
  }
};

struct DeploymentLocation {
  std::string location;
  planner::Scale scale;
  LocationDemand demand;

  static void fields(auto& self, auto& field) {
    field.or_null("location", self.location)("scale", self.scale);
    LocationDemand::fields(self.demand, field);
    const planner::DeploymentStatus::Location& place = self.demand.place;
    field(about("scheduleEntry", "Which entry of its schedule holds now, from 0"), self.scale.schedule_entry);
    field(about("buffer", "What `ready` comes to now"), place.buffer);
    field(about("atMax", "All the servers that it may have are in use"), place.is_at_max);
    field.or_null(about("bufferReason", R"(With "auto": what that follows from)"),
                  place.forecast ? place.forecast->in_words(self.scale.no_wait_percent) : "");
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

struct RevisionUsageAnswer {
  int64_t matches = 0;
  double cpu_per_player = 0;
  int64_t peak_memory_mb = 0;
  int64_t compared_with = 0;
  std::optional<double> cpu_change;
  std::optional<double> memory_change;

  static void fields(auto& self, auto& field) {
    field("matches", self.matches)(about("cpuPerPlayer", "Cores, in a typical match"), self.cpu_per_player);
    field("peakMemoryMb", self.peak_memory_mb);
    field.or_null(about("comparedWith", "The last good revision before it, once both have enough matches"),
                  self.compared_with);
    field("cpuChangePercent", self.cpu_change)("memoryChangePercent", self.memory_change);
  }
};

std::optional<RevisionUsageAnswer> describe_usage(const planner::RevisionUsage* own,
                                                  const planner::RevisionUsage* earlier) {
  using planner::AlikeMatches;
  if (own == nullptr) return std::nullopt;
  RevisionUsageAnswer answer{own->matches, std::round(own->typical(&AlikeMatches::cpu) * 1e5) / 1e5,
                             std::lround(own->typical(&AlikeMatches::memory))};
  const auto compare = [&](planner::RevisionUsage::Figure figure) -> std::optional<double> {
    const auto change = earlier != nullptr ? planner::UsageChange::between(*earlier, *own, figure) : std::nullopt;
    return change ? std::optional(change->percent()) : std::nullopt;
  };
  answer.cpu_change = compare(&AlikeMatches::cpu);
  answer.memory_change = compare(&AlikeMatches::memory);
  if (answer.cpu_change) answer.compared_with = earlier->revision;
  return answer;
}

struct RevisionAnswer {
  int64_t revision = 0;
  std::string version;
  Time created_at;
  bool is_good = false;
  std::optional<RevisionUsageAnswer> usage;

  static void fields(auto& self, auto& field) {
    field("revision", self.revision)("version", self.version)("createdAt", self.created_at)("good", self.is_good);
    field("usage", self.usage);
  }
};

Time time_of_failure(const planner::Launch& launch) { return std::min(launch.failed_at, launch.ended_at); }

struct LaunchFailure {
  const planner::Launch& launch = kBlank<planner::Launch>;
  std::string_view node;

  static void fields(auto& self, auto& field) {
    field("serverId", self.launch.role.server)("node", self.node)("revision", self.launch.role.revision);
    field("at", time_of_failure(self.launch))("reason", self.launch.failure)("lastLines", self.launch.last_lines);
  }
};

// It has nothing of the templates but their versions: a URL or a variable may hold a secret, and `read` is enough for
// this.
struct DeploymentAnswer {
  static constexpr std::string_view kSchemaName = "Deployment";
  static constexpr std::array<std::string_view, 7> kStates = {"trial",    "failed",   "canary",   "rolling",
                                                              "complete", "removing", "set_aside"};

  const Deployment& deployment = kBlank<Deployment>;
  std::string_view provider;
  std::vector<std::string> conditions;
  bool is_stalled = false;
  std::vector<DeploymentLocation> locations;
  std::vector<RevisionServers> servers;
  std::vector<RevisionAnswer> revisions;
  std::optional<LaunchFailure> last_failure;
  std::optional<PreviousRevision> previous;
  std::optional<FallbackRevision> fallback;
  Json manual_scale;

  static void fields(auto& self, auto& field) {
    const Deployment& stored = self.deployment;
    field("name", stored.name).or_null(one_of("provider", kProviders, "Null while it is set aside"), self.provider);
    field("revision", stored.target)("version", version_of(stored, stored.target).value_or(""));
    field(one_of("state", kStates), stored.is_set_aside ? "set_aside" : name_of(stored.stage, planner::kStages));
    field("failure", only_if(stored.stage == planner::Stage::failed, stored.why));
    field("rolledBackFrom", only_if(stored.rejected != 0, RejectedRevision{stored}))("waitingFor", self.conditions);
    field(about("stalled", "Its trial is past readyTimeoutSeconds, and goes on waiting for a server that can start"),
          self.is_stalled);
    field("rollout", RolloutPolicy{stored.policy})("locations", self.locations)("servers", self.servers);
    field("revisions", self.revisions)("lastFailure", self.last_failure)("previous", self.previous);
    field(about("fallback", "Where a rollback would lead"), self.fallback);
    field(kManualScale, Passed<std::optional<AnyObject>>{self.manual_scale});
  }
};

using DeploymentList = Only<"deployments", std::vector<DeploymentAnswer>>;

std::optional<LaunchFailure> describe_failure(const planner::FleetState& fleet, const planner::DeploymentState& group) {
  const planner::Launch* last = nullptr;
  const auto consider = [&](const planner::Launch& launch) {
    if (launch.failure.empty() || time_of_failure(launch) == kNever) return;
    if (last == nullptr || time_of_failure(*last) < time_of_failure(launch)) last = &launch;
  };
  // A node gives a launch's last lines only at its end.
  for (const planner::Replica& one : group.replicas) {
    if (one.place->is_elastic) consider(one.launch);
  }
  for (const auto& [id, launch] : group.ended) consider(launch);
  for (const int64_t number : {group.deployment->target, group.deployment->rejected}) {
    const planner::Revision* revision = group.deployment->find(number);
    if (revision != nullptr && revision->track_record.last_failure) consider(*revision->track_record.last_failure);
  }
  if (last == nullptr) return std::nullopt;
  return LaunchFailure{*last, fleet.where_it_failed(*last)};
}

DeploymentAnswer describe_deployment(const ApiCall& call, const std::string& name,
                                     const planner::DeploymentStatus& status) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  const planner::DeploymentState& group = fleet.groups().at(name);
  const Deployment& deployment = *group.deployment;
  DeploymentAnswer shown{.deployment = deployment,
                         .conditions = status.conditions,
                         .is_stalled = status.is_stalled,
                         .last_failure = describe_failure(fleet, group)};
  for (const auto& [location, place] : status.locations) {
    shown.locations.push_back({location, deployment.policy.pools.at(location), {place}});
  }
  for (const auto& [key, by_state] : status.servers) {
    const auto& [number, location] = key;
    shown.servers.push_back({number, version_of(deployment, number), location, by_state});
  }
  if (deployment.is_set_aside) return shown;
  shown.provider = deployment.find(deployment.target)->server_template.provider();
  if (const planner::Revision* previous = deployment.previous(call.service.context.now())) {
    shown.previous = {previous->number, previous->server_template.version, deployment.kept_until(*previous)};
  }
  if (const planner::Revision* fallback = deployment.fallback(); fallback != nullptr && !fallback->is_lost) {
    shown.fallback = {fallback->number, fallback->server_template.version};
  }
  shown.manual_scale = planner::manual_scale_of(deployment);
  const planner::ReleaseUsage usage = call.discovery.usage.of(call.app, name);
  const planner::Revision* last_good = nullptr;
  for (const planner::Revision& one : deployment.revisions) {
    shown.revisions.push_back({one.number, one.server_template.version, one.created_at, one.is_good,
                               describe_usage(usage.find(&one), usage.find(last_good))});
    if (one.is_good) last_good = &one;
  }
  return shown;
}

void list_deployments(const ApiCall& call) {
  const planner::Plan plan = call.control.scaling.preview(call.app);
  DeploymentList list;
  for (const auto& [name, status] : plan.statuses) {
    list.value.push_back(describe_deployment(call, name, status));
  }
  call.answer(list);
}

void get_deployment(const ApiCall& call) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  if (fleet.find_deployment(call.id) == nullptr) return call.answer(service::not_found("deployment"));
  call.answer(describe_deployment(call, call.id, call.control.scaling.preview(call.app).statuses.at(call.id)));
}

}  // namespace

void add_deployment_status_routes(RouteTable& table) {
  table.add("listDeployments", "GET", "deployments", may::kDeployOrRead, timed<list_deployments>)
      .does("Every deployment")
      .answers<DeploymentList>();
  table.add("getDeployment", "GET", "deployments/{name}", may::kDeployOrRead, get_deployment)
      .does("How a deployment stands")
      .answers<DeploymentAnswer>();
}

}  // namespace fleet::api
