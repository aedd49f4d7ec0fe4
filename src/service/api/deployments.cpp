// Deployments: what a studio wants to run, and how that stands.

#include <cmath>

#include "base/text.h"
#include "service/api/handlers.h"
#include "service/planner/deployment_spec.h"

namespace fleet::api {

Shape shape_for(Of<planner::Amount> type);
Shape shape_for(Of<planner::Scale> type);

namespace {

using deployments::Deployments;
using planner::Deployment;

std::optional<std::string> version_of(const Deployment& deployment, int64_t number) {
  const planner::Revision* revision = deployment.find(number);
  if (revision == nullptr) return std::nullopt;
  return revision->server_template.version;
}

struct RejectedRevision {
  const Deployment& deployment = kBlank<Deployment>;

  static void fields(auto& self, auto& field) {
    field("revision", self.deployment.rejected)("version", version_of(self.deployment, self.deployment.rejected));
    field("reason", self.deployment.why);
  }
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

struct RolloutPolicy {
  const planner::Policy& policy = kBlank<planner::Policy>;

  static void fields(auto& self, auto& field) {
    field("surge", self.policy.surge)(about("canary", "Percent of the matches"), self.policy.canary_percent);
    field("readyTimeoutSeconds", self.policy.ready_timeout.count());
    field(about("trialSeconds", "How long a new revision must stay up before it replaces a good one"),
          self.policy.trial_time.count());
    field(about("keepPreviousSeconds",
                "How long after a release a match may still name the version before it. At most 30 days."),
          self.policy.keep_previous.count());
    const auto& increase = self.policy.max_usage_increase;
    field.or_null(about("maxUsageIncrease", R"(Such as "25%". A release that clearly needs more is rolled back.)"),
                  increase ? cat(*increase, "%") : "");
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

constexpr FieldName kManualScale = about("manualScale", "What was set by hand, until a file brings another scale");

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
  static constexpr std::array<std::string_view, 2> kProviders = {"nodes", "kubernetes"};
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
    field(kManualScale, Passed<std::optional<AnyObject>>{self.manual_scale});
  }
};

using DeploymentList = Only<"deployments", std::vector<DeploymentAnswer>>;

struct DeploymentChange {
  static constexpr std::string_view kAnswerName = "DeploymentChange";

  const Deployments::Edited& edited = kBlank<Deployments::Edited>;
  Difference difference;
  Json manual_scale;

  static void fields(auto& self, auto& field) {
    const Deployment& stored = self.edited.deployment;
    field("name", stored.name)("revision", stored.target)("version", version_of(stored, stored.target).value_or(""));
    field(one_of("state", planner::kStages), name_of(stored.stage, planner::kStages));
    field("changed", self.edited.changed)("newRevision", self.edited.is_new_revision);
    field(about("before", "The values that differ, by paths such as scale.max"),
          Passed<AnyObject>{self.difference.before});
    field("after", Passed<AnyObject>{self.difference.after});
    field(kManualScale, Passed<std::optional<AnyObject>>{self.manual_scale});
  }
};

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

// Its caller may read the whole file, but the answer is often printed in a build's log.
bool may_print(std::string_view path) {
  return std::ranges::none_of(split(path, '.'), [](std::string_view key) { return key == "env" || key == "url"; });
}

Deployments::Done answer_edit(const ApiCall& call) {
  return [answer = call.answerer()](const Result<Deployments::Edited>& edited) {
    if (!edited) return answer(edited.error());
    const Deployment& deployment = edited->deployment;
    answer(
        encode(DeploymentChange{*edited, Difference::between(edited->before, planner::state_of(&deployment), may_print),
                                planner::manual_scale_of(deployment)}));
  };
}

void edit_deployment(const ApiCall& call, std::string_view action, const Deployments::Edit& change) {
  call.control.deployments.edit(call.app, call.id, change, answer_edit(call), call.audit("deployment", action));
}

std::optional<int64_t> read_revision(const Field& body) { return body["revision"].optional_integer(1, INT32_MAX); }

// Mistakes that may be none, since a node or the app's config can come later.
void warn_of_gaps(const ApiCall& call, const planner::DeploymentFile& file) {
  const deployments::Provider& provider = call.control.scaling.provider_of(file.server_template);
  for (const std::string& warning : provider.warnings(call.app, file)) call.warn(warning);
  const auto capacities = planner::Revision(0, file.server_template, {}).capacities;
  const auto check = [&](const planner::Scale& scale) {
    const int64_t least = scale.is_auto || scale.ready.is_percent ? scale.min_ready : scale.ready.value;
    if (scale.schedule_entry && scale.counter.empty() && least > scale.max && scale.max > 0) {
      call.warn(cat("schedule[", *scale.schedule_entry, "] wants ", least, " ready, but max is then ", scale.max));
    }
    if (scale.counter.empty() || capacities.contains(scale.counter)) return;
    call.warn(cat("scale.counter: the deployment's config has no counter \"", scale.counter, "\""));
  };
  for (const auto& [location, schedule] : file.policy.schedules) {
    check(schedule.usual);
    for (const auto& [period, scale] : schedule.entries) {
      check(scale);
      if (period.at(call.service.context.now()).is_over()) {
        call.warn(cat("schedule[", scale.schedule_entry.value_or(0), "] will never be active"));
      }
    }
  }
}

void put_deployment(const ApiCall& call) {
  const auto file = call.control.scaling.read_file(call.body);
  if (!file) return call.refuse_input(file.error());
  if (file->name != call.id) {
    return call.refuse_input({cat("name is \"", file->name, "\", but the path names another")});
  }
  if (const Result<> usable = call.control.scaling.check(call.app, *file); !usable) {
    return call.refuse_input(usable.error());
  }
  warn_of_gaps(call, *file);
  bool is_dry_run = false;
  for (const auto& [name, value] : call.query()) {
    // A misspelt dry run must not deploy.
    if (name != "dryRun" || (value != "true" && value != "false")) {
      return call.refuse_input({"the only parameter is dryRun, which is true or false"});
    }
    is_dry_run = is_dry_run || value == "true";
  }
  const wire::Build& build = file->server_template.build;
  if (is_dry_run && build.kind() == wire::Build::Kind::folder &&
      !call.discovery.files.catalog.builds(call.app).contains(build.sha256)) {
    call.warn("the build has not been pushed yet");
  }
  pin_image(call, *file, [call, is_dry_run](const Result<planner::DeploymentFile>& pinned) {
    if (!pinned) return call.answer(pinned.error());
    if (is_dry_run) return answer_edit(call)(call.control.deployments.try_out(call.app, *pinned));
    call.control.deployments.apply(call.app, *pinned, answer_edit(call), call.audit("deployment", "deploy"));
  });
}

void delete_deployment(const ApiCall& call) {
  call.control.deployments.remove(call.app, call.id, answer_edit(call), call.audit("deployment", "undeploy"));
}

void roll_back(const ApiCall& call) {
  const auto named = call.read(read_revision);
  if (!named) return;
  edit_deployment(
      call, "rollback", [named = *named, now = call.service.context.now()](Deployment& deployment) -> Result<> {
        // Straight after a rollback, a request that names no revision is taken for a retry of that one.
        const int64_t meant = named.value_or(deployment.rejected != 0 ? deployment.rejected : deployment.target);
        if (Result<> current = deployment.check_is_current(meant); !current) return current;
        return deployment.roll_back_on_request(now);
      });
}

void promote(const ApiCall& call) {
  const auto named = call.read(read_revision);
  if (!named) return;
  edit_deployment(call, "promote",
                  [named = *named, now = call.service.context.now()](Deployment& deployment) -> Result<> {
                    if (Result<> current = deployment.check_is_current(named.value_or(deployment.target)); !current)
                      return current;
                    return deployment.promote(now);
                  });
}

void set_scale(const ApiCall& call) {
  edit_deployment(call, "scale", [change = call.body](Deployment& deployment) -> Result<> {
    auto policy = planner::rescaled(deployment.policy, change);
    if (!policy) return Error{policy.error().message, "invalid_request"};
    deployment.policy = std::move(*policy);
    return {};
  });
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

void get_spec(const ApiCall& call) {
  const Deployment* deployment = call.control.cache[call.app].find_deployment(call.id);
  if (deployment == nullptr) return call.answer(service::not_found("deployment"));
  if (deployment->is_set_aside) return call.answer(Error{deployment->why, "unreadable"});
  call.answer(Json{{"spec", planner::spec_of(*deployment)}, {"manualScale", planner::manual_scale_of(*deployment)}});
}

Shape scale_keys() {
  using namespace shape;
  return object({{"ready", integer_or_text().about(R"(A count, a share such as "20%", or "auto")")},
                 {"noWaitPercent",
                  shape_of<double>().about(R"(With "auto": of the matches, which are to find a server at once)")},
                 {"minReady", integer().about(R"(The least for "auto" and for a share)")},
                 {"counter", text().or_null()},
                 {"min", integer()},
                 {"max", integer()},
                 {"downAfterSeconds", integer()}})
      .closed();
}

// As planner/deployment_file.h reads it.
Shape deployment_file_shape() {
  using namespace shape;
  const Shape entry = scale_keys().plus({{"cron", text().about("When it begins")},
                                         {"minutes", integer(1)},
                                         {"timezone", text().about("Of the cron. UTC by default.")},
                                         {"from", text().about("RFC 3339")},
                                         {"until", text().about("RFC 3339")}});
  const Shape scale =
      scale_keys().plus({{"schedule", list_of(entry).about("The first that is active wins")}}).named("Scale");
  const Shape build = object({{"id", text().about("Of a folder that was pushed")},
                              {"image", text()},
                              {"url", text()},
                              {"sha256", text()},
                              {"path", text()},
                              {"shared", boolean()}});
  const Shape resources = object({{"cpu", shape_of<double>().about("In cores: a guaranteed share, and no ceiling")},
                                  {"memoryMb", integer(32, wire::Size::kMostMemoryMb)},
                                  {"processes", integer(1, 1'000'000).about("With their threads. Only on nodes.")}});
  const Shape pod_port = object({{"name", text(), required},
                                 {"policy", choice({"Dynamic", "Passthrough", "Static", "None"})},
                                 {"protocol", choice({"UDP", "TCP", "TCPUDP"})},
                                 {"containerPort", integer(1, UINT16_MAX)},
                                 {"hostPort", integer(1, UINT16_MAX)},
                                 {"container", text()}});
  return object({{"name", text(), required},
                 {"version", text(), required},
                 {"provider", choice(DeploymentAnswer::kProviders)},
                 {"build", build.closed()},
                 {"command", list_of(text()).about("Required on nodes, but for an image")},
                 {"env", map_of(text())},
                 {"secrets", list_of(text())},
                 {"ports", list_of(either({text(), pod_port.closed().about("Only in Kubernetes")}))},
                 {"meta", map_of(text())},
                 {"resources", resources.closed()},
                 {"spot", boolean().about("It may run on spot machines, whose end cuts a match short")},
                 {"config", any_object().about("The agent's config file")},
                 {"scale", scale},
                 {"locations", map_of(scale)},
                 {"rollout", shape_of<RolloutPolicy>().all_optional().named("Rollout")},
                 {"template", any_object().about("A pod template. Required in Kubernetes.")},
                 {"container", text().about("The game's, if the template has several")},
                 {"agent", choice({"sidecar", "entrypoint"})}})
      .closed()
      .named("DeploymentFile");
}

}  // namespace

Shape shape_for(Of<planner::Amount> /*type*/) {
  return shape::integer_or_text().about(R"(A count, or a share such as "20%")");
}

Shape shape_for(Of<planner::Scale> /*type*/) { return scale_keys().all_required(); }

void add_deployment_routes(RouteTable& table) {
  using namespace shape;
  const auto revision = [](std::string_view which) { return object({{"revision", integer(1).about(which)}}).closed(); };
  table.add("listDeployments", "GET", "deployments", may::kDeployOrRead, timed<list_deployments>)
      .does("Every deployment")
      .answers<DeploymentList>();
  table.add("getDeployment", "GET", "deployments/{name}", may::kDeployOrRead, get_deployment)
      .does("How a deployment stands")
      .answers<DeploymentAnswer>();
  table.add("getDeploymentSpec", "GET", "deployments/{name}/spec", may::kDeploy, get_spec)
      .does("The file of its current revision, with any secrets that are in it")
      .answers(record({{"spec", deployment_file_shape()}, {"manualScale", any_object().or_null()}}))
      .refuses(409, "unreadable");
  table.add("putDeployment", "PUT", "deployments/{name}", may::kDeploy, put_deployment)
      .does("Make or change a deployment")
      .query("dryRun", boolean(), "Only say what would change")
      .takes(Body::ours, deployment_file_shape())
      .answers<DeploymentChange>()
      .refuses(409, "too_many_deployments, unknown_build or image_unavailable");
  table.add("deleteDeployment", "DELETE", "deployments/{name}", may::kDeploy, delete_deployment)
      .does("Remove it, once its matches have ended")
      .answers<DeploymentChange>();
  table.add("rollBack", "POST", "deployments/{name}/rollback", may::kDeploy, roll_back)
      .does("Return to the last good revision")
      .takes(Body::ours, revision("The one to leave. Required straight after a rollback."), optional)
      .answers<DeploymentChange>()
      .refuses(409, "revision_changed, no_earlier_revision or unreadable");
  table.add("promote", "POST", "deployments/{name}/promote", may::kDeploy, promote)
      .does("Release the canary")
      .takes(Body::ours, revision("The canary's"), optional)
      .answers<DeploymentChange>()
      .refuses(409, "revision_changed, no_canary or unreadable");
  table.add("setScale", "PATCH", "deployments/{name}/scale", may::kDeployOrManage, set_scale)
      .does("Change some keys of its scale")
      .takes(Body::ours, scale_keys().plus({{"location", text()}}))
      .answers<DeploymentChange>();
}

}  // namespace fleet::api
