// Deployments.

#include "service/api/deployment_answers.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

using deployments::Deployments;
using planner::Deployment;

std::optional<LaunchFailure> describe_failure(const planner::FleetState& fleet, const planner::DeploymentState& group) {
  const planner::Launch* last = nullptr;
  for (const auto& [id, launch] : group.ended) {
    if (!launch.failure.empty() && (last == nullptr || last->ended_at < launch.ended_at)) last = &launch;
  }
  if (last == nullptr) return std::nullopt;
  return LaunchFailure{.server = last->role.server,
                       .node = std::string(fleet.where_it_failed(*last)),
                       .revision = last->role.revision,
                       .at = last->ended_at,
                       .reason = last->failure,
                       .last_lines = last->last_lines};
}

std::optional<std::string> version_of(const Deployment& deployment, int64_t number) {
  const planner::Revision* revision = deployment.find(number);
  if (revision == nullptr) return std::nullopt;
  return revision->server_template.version;
}

DeploymentAnswer describe_deployment(const planner::FleetState& fleet, const std::string& name,
                                     const planner::DeploymentStatus& status) {
  const planner::DeploymentState& group = fleet.groups().at(name);
  const Deployment& deployment = *group.deployment;
  const planner::Policy& policy = deployment.policy;
  const wire::ServerTemplate& target = deployment.find(deployment.target)->server_template;
  DeploymentAnswer shown{.name = deployment.name,
                         .revision = deployment.target,
                         .version = target.version,
                         .state = deployment.is_set_aside ? "set_aside" : name_of(deployment.stage, planner::kStages),
                         .conditions = status.conditions,
                         .rollout = {policy.surge, policy.canary_percent, policy.ready_timeout.count()},
                         .last_failure = describe_failure(fleet, group)};
  if (deployment.stage == planner::Stage::failed) shown.failure = deployment.why;
  if (deployment.rejected != 0) {
    shown.rolled_back_from =
        RejectedRevision{deployment.rejected, version_of(deployment, deployment.rejected), deployment.why};
  }
  for (const auto& [location, place] : status.locations) {
    shown.locations.push_back({location, policy.pools.at(location), {place}});
  }
  for (const auto& [key, by_state] : status.servers) {
    const auto& [number, location] = key;
    shown.servers.push_back({number, version_of(deployment, number), location, by_state});
  }
  if (deployment.is_set_aside) return shown;
  shown.provider = target.provider();
  for (const planner::Revision& one : deployment.revisions) {
    shown.revisions.push_back({one.number, one.server_template.version, one.created_at, one.is_good});
  }
  return shown;
}

Deployments::Done answer_edit(const ApiCall& call) {
  return [answer = call.answerer()](const Result<Deployments::Edited>& edited) {
    if (!edited) return answer(edited.error());
    const Deployment& deployment = edited->deployment;
    answer(encode(DeploymentChange{.name = deployment.name,
                                   .revision = deployment.target,
                                   .version = deployment.find(deployment.target)->server_template.version,
                                   .state = name_of(deployment.stage, planner::kStages),
                                   .has_changed = edited->changed,
                                   .is_new_revision = edited->is_new_revision}));
  };
}

void edit_deployment(const ApiCall& call, const Deployments::Edit& change) {
  call.control.deployments.edit(call.app, call.id, change, answer_edit(call));
}

std::optional<int64_t> read_revision(const Field& body) { return body["revision"].optional_integer(1, INT32_MAX); }

// Mistakes that may be none, since a node or the app's config can come later.
void warn_of_gaps(const ApiCall& call, const planner::DeploymentFile& file) {
  const deployments::Provider& provider = call.control.scaling.provider_of(file.server_template);
  for (const std::string& warning : provider.warnings(call.app, file)) call.warn(warning);
  const auto capacities = planner::Revision(0, file.server_template, {}).capacities;
  for (const auto& [location, scale] : file.policy.pools) {
    if (!scale.counter.empty() && !capacities.contains(scale.counter)) {
      call.warn(cat("scale.counter: the deployment's config has no counter \"", scale.counter, "\""));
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
  const Query query = call.query();
  for (const auto& [name, value] : query) {
    // A misspelt dry run must not deploy.
    if (name != "dryRun" || (value != "true" && value != "false")) {
      return call.refuse_input({"the only parameter is dryRun, which is true or false"});
    }
    if (value == "true") return answer_edit(call)(call.control.deployments.try_out(call.app, *file));
  }
  call.control.deployments.apply(call.app, *file, answer_edit(call));
}

void delete_deployment(const ApiCall& call) { call.control.deployments.remove(call.app, call.id, answer_edit(call)); }

void roll_back(const ApiCall& call) {
  const auto named = call.read(read_revision);
  if (!named) return;
  edit_deployment(call, [named = *named, now = call.service.context.now()](Deployment& deployment) -> Result<> {
    // Straight after a rollback, a request that names no revision is taken for a retry of that one.
    const int64_t meant = named.value_or(deployment.rejected != 0 ? deployment.rejected : deployment.target);
    if (Result<> current = deployment.check_is_current(meant); !current) return current;
    return deployment.roll_back("an operator asked for it", now);
  });
}

void promote(const ApiCall& call) {
  const auto named = call.read(read_revision);
  if (!named) return;
  edit_deployment(call, [named = *named, now = call.service.context.now()](Deployment& deployment) -> Result<> {
    if (Result<> current = deployment.check_is_current(named.value_or(deployment.target)); !current) return current;
    return deployment.promote(now);
  });
}

void set_scale(const ApiCall& call) {
  edit_deployment(call, [change = call.body](Deployment& deployment) -> Result<> {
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
    list.deployments.push_back(describe_deployment(call.control.cache[call.app], name, status));
  }
  call.answer(list);
}

void get_deployment(const ApiCall& call) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  if (fleet.find_deployment(call.id) == nullptr) return call.answer(service::not_found("deployment"));
  call.answer(describe_deployment(fleet, call.id, call.control.scaling.preview(call.app).statuses.at(call.id)));
}

Shape scale_keys() {
  using namespace shape;
  return object({{"ready", shape_of<planner::Amount>()},
                 {"counter", text().or_null()},
                 {"min", integer()},
                 {"max", integer()},
                 {"downAfterSeconds", integer()}})
      .closed();
}

// As planner/deployment_file.h reads it.
Shape deployment_file_shape() {
  using namespace shape;
  const Shape scale = scale_keys().named("Scale");
  const Shape build = object({{"url", text()}, {"sha256", text()}, {"path", text()}, {"shared", boolean()}});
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
                 {"command", list_of(text()).about("Required on nodes")},
                 {"env", map_of(text())},
                 {"secrets", list_of(text())},
                 {"ports", list_of(either({text(), pod_port.closed().about("Only in Kubernetes")}))},
                 {"meta", map_of(text())},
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

void add_deployment_metrics(const ApiCall& call, MetricsText& out) {
  constexpr std::array<std::string_view, 5> kConditions = {"starting", "ready", "in_use", "out_of_rotation", "leaving"};
  const planner::FleetState& fleet = call.control.cache[call.app];
  const planner::Plan plan = call.control.scaling.preview(call.app);
  const auto by_place = [&](std::string_view metric, std::string_view help,
                            int64_t planner::DeploymentStatus::Location::* figure) {
    out.gauge(metric, help);
    for (const auto& [name, status] : plan.statuses) {
      for (const auto& [location, place] : status.locations) {
        out.sample(place.*figure, {{"app", call.app}, {"deployment", name}, {"location", location}});
      }
    }
  };
  by_place("fleet_discovery_wanted_servers", "Servers that a deployment wants.",
           &planner::DeploymentStatus::Location::wanted);
  by_place("fleet_discovery_missing_servers", "Those of them that cannot be started.",
           &planner::DeploymentStatus::Location::missing);
  by_place("fleet_discovery_waiting_matches", "Matches that wait for one of its servers.",
           &planner::DeploymentStatus::Location::waiting);

  out.gauge("fleet_discovery_deployment_servers", "A deployment's servers.");
  for (const auto& [name, status] : plan.statuses) {
    for (const auto& [key, counts] : status.servers) {
      for (size_t condition = 0; condition < counts.size(); ++condition) {
        out.sample(counts[condition], {{"app", call.app},
                                       {"deployment", name},
                                       {"location", key.second},
                                       {"revision", cat(key.first)},
                                       {"state", kConditions[condition]}});
      }
    }
  }
  out.gauge("fleet_discovery_rollout_failed", "1 while its last revision has failed or been rolled back.");
  for (const auto& [name, status] : plan.statuses) {
    out.sample(!fleet.find_deployment(name)->why.empty(), {{"app", call.app}, {"deployment", name}});
  }
  out.gauge("fleet_discovery_node_up", "1 while the node is connected.");
  for (const auto& [id, node] : fleet.nodes()) out.sample(node.connected(), {{"app", call.app}, {"node", id.str()}});
  out.gauge("fleet_discovery_node_free_slots", "Slots in which the node would start a server.");
  for (const auto& [id, node] : fleet.nodes()) {
    out.sample(node.takes_launches() ? node.free_slots() : 0,
               {{"app", call.app}, {"node", id.str()}, {"location", node.record.location}});
  }
}

void add_deployment_routes(RouteTable& table) {
  using namespace shape;
  const auto revision = [](std::string_view which) { return object({{"revision", integer(1).about(which)}}).closed(); };
  table.add("listDeployments", "GET", "/v1/apps/{publicId}/deployments", may::kDeployOrRead, timed<list_deployments>)
      .does("Every deployment")
      .answers<DeploymentList>();
  table.add("getDeployment", "GET", "/v1/apps/{publicId}/deployments/{name}", may::kDeployOrRead, get_deployment)
      .does("How a deployment stands")
      .answers<DeploymentAnswer>();
  table.add("putDeployment", "PUT", "/v1/apps/{publicId}/deployments/{name}", may::kDeploy, put_deployment)
      .does("Make or change a deployment")
      .query("dryRun", boolean(), "Only say what would change")
      .takes(Body::ours, deployment_file_shape())
      .answers<DeploymentChange>()
      .refuses(409, "too_many_deployments");
  table.add("deleteDeployment", "DELETE", "/v1/apps/{publicId}/deployments/{name}", may::kDeploy, delete_deployment)
      .does("Remove it, once its matches have ended")
      .answers<DeploymentChange>();
  table.add("rollBack", "POST", "/v1/apps/{publicId}/deployments/{name}/rollback", may::kDeploy, roll_back)
      .does("Return to the last good revision")
      .takes(Body::ours, revision("The one to leave. Required straight after a rollback."), optional)
      .answers<DeploymentChange>()
      .refuses(409, "revision_changed, no_earlier_revision or unreadable");
  table.add("promote", "POST", "/v1/apps/{publicId}/deployments/{name}/promote", may::kDeploy, promote)
      .does("Release the canary")
      .takes(Body::ours, revision("The canary's"), optional)
      .answers<DeploymentChange>()
      .refuses(409, "revision_changed, no_canary or unreadable");
  table.add("setScale", "PATCH", "/v1/apps/{publicId}/deployments/{name}/scale", may::kDeployOrManage, set_scale)
      .does("Change some keys of its scale")
      .takes(Body::ours, scale_keys().plus({{"location", text()}}))
      .answers<DeploymentChange>();
}

}  // namespace fleet::api
