// Deployments.

#include "service/api/handlers.h"

namespace fleet::api {

namespace {

using providers::Deployments;
using scaler::Deployment;

Json describe_failure(const scaler::Group& group) {
  const scaler::Launch* last = nullptr;
  for (const auto& [id, launch] : group.ended) {
    if (!launch.failure.empty() && (last == nullptr || last->ended_at < launch.ended_at)) last = &launch;
  }
  if (last == nullptr) return {};
  return {{"serverId", last->role.server}, {"node", last->place()},   {"revision", last->role.revision},
          {"at", last->ended_at},          {"reason", last->failure}, {"lastLines", last->last_lines}};
}

Json version_of(const Deployment& deployment, int64_t number) {
  const scaler::Revision* revision = deployment.find(number);
  return revision != nullptr ? Json(revision->recipe.version) : Json();
}

// With nothing of the recipes but their versions: a URL or a variable may hold a secret, and `read` is enough for this.
Json describe_deployment(const scaler::Group& group, const scaler::Outlook& outlook) {
  const Deployment& deployment = *group.deployment;
  const scaler::Policy& policy = deployment.policy;
  const auto revision = [](const scaler::Revision& one) {
    return Json{{"revision", one.number},
                {"version", one.recipe.version},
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
  return {{"name", deployment.name},
          {"provider", deployment.is_set_aside ? Json() : deployment.find(deployment.target)->recipe.provider()},
          {"revision", deployment.target},
          {"version", version_of(deployment, deployment.target)},
          {"state", deployment.is_set_aside ? "set_aside" : name_of(deployment.stage, scaler::kStages)},
          {"failure", deployment.stage == scaler::Stage::failed ? Json(deployment.why) : Json()},
          {"rolledBackFrom", deployment.rejected != 0 ? rolled_back : Json()},
          {"waitingFor", outlook.holdups},
          {"rollout",
           {{"surge", to_json(policy.surge)},
            {"canary", policy.canary_percent},
            {"readyTimeoutSeconds", policy.ready_timeout.count()}}},
          {"locations", Json::array_of(outlook.places, place)},
          {"servers", Json::array_of(outlook.servers, servers)},
          {"revisions", deployment.is_set_aside ? Json::array() : Json::array_of(deployment.revisions, revision)},
          {"lastFailure", describe_failure(group)}};
}

Deployments::Done answer_edit(const Call& call) {
  return [answer = call.answerer()](const Result<Deployments::Edited>& edited) {
    if (!edited) return answer(edited.error());
    const Deployment& deployment = edited->deployment;
    answer(Json{{"name", deployment.name},
                {"revision", deployment.target},
                {"version", version_of(deployment, deployment.target)},
                {"state", name_of(deployment.stage, scaler::kStages)},
                {"changed", edited->changed},
                {"newRevision", edited->is_new_revision}});
  };
}

void edit_deployment(const Call& call, const Deployments::Edit& change) {
  call.control.deployments.edit(call.app, call.id, change, answer_edit(call));
}

std::optional<int64_t> read_revision(const Field& body) { return body["revision"].optional_integer(1, INT32_MAX); }

// Mistakes that may be none, since a node or the app's config can come later.
void warn_of_gaps(const Call& call, const scaler::DeploymentFile& file) {
  const auto& nodes = call.control.census[call.app].nodes();
  const auto capacities = scaler::Revision(0, file.recipe, {}).capacities;
  const auto& pod = file.recipe.pod;
  if (pod && pod->has_sidecar &&
      !pod->pod_template["spec"]["containers"].find("name", pod->container)["lifecycle"]["preStop"].is_null()) {
    call.warn(
        "the game's container has a preStop hook of its own, so that alone holds back SIGTERM if its pod is evicted "
        "during a match");
  }
  for (const auto& entry : file.policy.pools) {
    const std::string& location = entry.first;
    if (pod && !location.empty() && location != call.control.census[call.app].cluster().record.location) {
      call.warn(cat("the cluster is not in ", location, ": see kubernetes.location"));
    }
    if (!pod && std::ranges::none_of(nodes, [&](const auto& one) {
          return location.empty() || one.second.record.location == location;
        })) {
      call.warn(location.empty() ? "no node has joined this app yet" : cat("no node has --location ", location));
    }
    if (const std::string& counter = entry.second.counter; !counter.empty() && !capacities.contains(counter)) {
      call.warn(cat("scale.counter: the deployment's config has no counter \"", counter, "\""));
    }
  }
}

}  // namespace

void put_deployment(const Call& call) {
  const auto file = read_json(call.body, scaler::read_deployment_file);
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

void delete_deployment(const Call& call) { call.control.deployments.remove(call.app, call.id, answer_edit(call)); }

void roll_back(const Call& call) {
  const auto named = call.read(read_revision);
  if (!named) return;
  edit_deployment(call, [named = *named, now = call.service.context.now()](Deployment& deployment) -> Result<> {
    // Straight after a rollback, a request that names no revision is taken for a retry of that one.
    const int64_t meant = named.value_or(deployment.rejected != 0 ? deployment.rejected : deployment.target);
    if (Result<> current = deployment.check_is_current(meant); !current) return current;
    return deployment.roll_back("an operator asked for it", now);
  });
}

void promote(const Call& call) {
  const auto named = call.read(read_revision);
  if (!named) return;
  edit_deployment(call, [named = *named, now = call.service.context.now()](Deployment& deployment) -> Result<> {
    if (Result<> current = deployment.check_is_current(named.value_or(deployment.target)); !current) return current;
    return deployment.promote(now);
  });
}

void set_scale(const Call& call) {
  edit_deployment(call, [change = call.body](Deployment& deployment) -> Result<> {
    auto policy = scaler::rescaled(deployment.policy, change);
    if (!policy) return Error{policy.error().message, "invalid_request"};
    deployment.policy = std::move(*policy);
    return {};
  });
}

void list_deployments(const Call& call) {
  const scaler::Plan plan = call.control.scaling.preview(call.app);
  const auto& groups = call.control.census[call.app].groups();
  call.answer(Json{{"deployments", Json::array_of(plan.outlooks, [&](const auto& one) {
                      return describe_deployment(groups.at(one.first), one.second);
                    })}});
}

void get_deployment(const Call& call) {
  const scaler::Fleet& fleet = call.control.census[call.app];
  if (fleet.find_deployment(call.id) == nullptr) return call.answer(service::not_found("deployment"));
  call.answer(
      describe_deployment(fleet.groups().at(call.id), call.control.scaling.preview(call.app).outlooks.at(call.id)));
}

Json describe_demand(const Call& call) {
  Json all = Json::array();
  const scaler::Plan plan = call.control.scaling.preview(call.app);
  for (const auto& [name, outlook] : plan.outlooks) {
    for (const auto& [location, place] : outlook.places) {
      all.push({{"deployment", name},
                {"location", Json::or_null(location)},
                {"wanted", place.wanted},
                {"waiting", place.waiting},
                {"missing", place.missing}});
    }
  }
  return all;
}

void add_deployment_metrics(const Call& call, MetricsText& out) {
  constexpr std::array<std::string_view, 5> kConditions = {"starting", "ready", "in_use", "out_of_rotation", "leaving"};
  const scaler::Fleet& fleet = call.control.census[call.app];
  const scaler::Plan plan = call.control.scaling.preview(call.app);
  const auto by_place = [&](std::string_view metric, std::string_view help, int64_t scaler::Outlook::Place::* figure) {
    out.gauge(metric, help);
    for (const auto& [name, outlook] : plan.outlooks) {
      for (const auto& [location, place] : outlook.places) {
        out.sample(place.*figure, {{"app", call.app}, {"deployment", name}, {"location", location}});
      }
    }
  };
  by_place("fleet_discovery_wanted_servers", "Servers that a deployment wants.", &scaler::Outlook::Place::wanted);
  by_place("fleet_discovery_missing_servers", "Those of them that cannot be started.",
           &scaler::Outlook::Place::missing);
  by_place("fleet_discovery_waiting_matches", "Matches that wait for one of its servers.",
           &scaler::Outlook::Place::waiting);

  out.gauge("fleet_discovery_deployment_servers", "A deployment's servers.");
  for (const auto& [name, outlook] : plan.outlooks) {
    for (const auto& [key, counts] : outlook.servers) {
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
  for (const auto& [name, outlook] : plan.outlooks) {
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
