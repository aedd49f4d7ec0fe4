// Deployments.

#include "service/api/handlers.h"

namespace fleet::api {

namespace {

using deployments::Deployments;
using planner::Deployment;

Json describe_failure(const planner::FleetState& fleet, const planner::DeploymentState& group) {
  const planner::Launch* last = nullptr;
  for (const auto& [id, launch] : group.ended) {
    if (!launch.failure.empty() && (last == nullptr || last->ended_at < launch.ended_at)) last = &launch;
  }
  if (last == nullptr) return {};
  return {{"serverId", last->role.server},   {"node", fleet.where_it_failed(*last)},
          {"revision", last->role.revision}, {"at", last->ended_at},
          {"reason", last->failure},         {"lastLines", last->last_lines}};
}

Json version_of(const Deployment& deployment, int64_t number) {
  const planner::Revision* revision = deployment.find(number);
  return revision != nullptr ? Json(revision->server_template.version) : Json();
}

// With nothing of the templates but their versions: a URL or a variable may hold a secret, and `read` is enough for
// this.
Json describe_deployment(const planner::FleetState& fleet, const std::string& name,
                         const planner::DeploymentStatus& status) {
  const planner::DeploymentState& group = fleet.groups().at(name);
  const Deployment& deployment = *group.deployment;
  const planner::Policy& policy = deployment.policy;
  const auto revision = [](const planner::Revision& one) {
    return Json{{"revision", one.number},
                {"version", one.server_template.version},
                {"createdAt", one.created_at},
                {"good", one.is_good}};
  };
  const auto servers = [&](const auto& entry) {
    const auto& [number, location] = entry.first;
    const auto [starting, ready, busy, out, leaving] = entry.second;
    return Json{{"revision", number},
                {"version", version_of(deployment, number)},
                {"location", Json::or_null(location)},
                {"starting", starting},
                {"ready", ready},
                {"inUse", busy},
                {"outOfRotation", out},
                {"leaving", leaving}};
  };
  const auto place = [&](const auto& entry) {
    const auto& [location, one] = entry;
    return Json{{"location", Json::or_null(location)},
                {"scale", to_json(policy.pools.at(location))},
                {"wanted", one.wanted},
                {"waiting", one.waiting},
                {"missing", one.missing}};
  };
  const Json rolled_back{{"revision", deployment.rejected},
                         {"version", version_of(deployment, deployment.rejected)},
                         {"reason", deployment.why}};
  return {
      {"name", deployment.name},
      {"provider", deployment.is_set_aside ? Json() : deployment.find(deployment.target)->server_template.provider()},
      {"revision", deployment.target},
      {"version", version_of(deployment, deployment.target)},
      {"state", deployment.is_set_aside ? "set_aside" : name_of(deployment.stage, planner::kStages)},
      {"failure", deployment.stage == planner::Stage::failed ? Json(deployment.why) : Json()},
      {"rolledBackFrom", deployment.rejected != 0 ? rolled_back : Json()},
      {"waitingFor", status.conditions},
      {"rollout",
       {{"surge", to_json(policy.surge)},
        {"canary", policy.canary_percent},
        {"readyTimeoutSeconds", policy.ready_timeout.count()}}},
      {"locations", Json::array_of(status.places, place)},
      {"servers", Json::array_of(status.servers, servers)},
      {"revisions", deployment.is_set_aside ? Json::array() : Json::array_of(deployment.revisions, revision)},
      {"lastFailure", describe_failure(fleet, group)}};
}

Deployments::Done answer_edit(const ApiCall& call) {
  return [answer = call.answerer()](const Result<Deployments::Edited>& edited) {
    if (!edited) return answer(edited.error());
    const Deployment& deployment = edited->deployment;
    answer(Json{{"name", deployment.name},
                {"revision", deployment.target},
                {"version", version_of(deployment, deployment.target)},
                {"state", name_of(deployment.stage, planner::kStages)},
                {"changed", edited->changed},
                {"newRevision", edited->is_new_revision}});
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

}  // namespace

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
  call.answer(Json{{"deployments", Json::array_of(plan.statuses, [&](const auto& one) {
                      return describe_deployment(call.control.cache[call.app], one.first, one.second);
                    })}});
}

void get_deployment(const ApiCall& call) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  if (fleet.find_deployment(call.id) == nullptr) return call.answer(service::not_found("deployment"));
  call.answer(describe_deployment(fleet, call.id, call.control.scaling.preview(call.app).statuses.at(call.id)));
}

Json describe_demand(const ApiCall& call) {
  Json all = Json::array();
  const planner::Plan plan = call.control.scaling.preview(call.app);
  for (const auto& [name, status] : plan.statuses) {
    for (const auto& [location, place] : status.places) {
      all.push({{"deployment", name},
                {"location", Json::or_null(location)},
                {"wanted", place.wanted},
                {"waiting", place.waiting},
                {"missing", place.missing}});
    }
  }
  return all;
}

void add_deployment_metrics(const ApiCall& call, MetricsText& out) {
  constexpr std::array<std::string_view, 5> kConditions = {"starting", "ready", "in_use", "out_of_rotation", "leaving"};
  const planner::FleetState& fleet = call.control.cache[call.app];
  const planner::Plan plan = call.control.scaling.preview(call.app);
  const auto by_place = [&](std::string_view metric, std::string_view help,
                            int64_t planner::DeploymentStatus::Location::* figure) {
    out.gauge(metric, help);
    for (const auto& [name, status] : plan.statuses) {
      for (const auto& [location, place] : status.places) {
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

}  // namespace fleet::api
