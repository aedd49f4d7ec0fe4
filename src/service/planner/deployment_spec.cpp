#include "service/planner/deployment_spec.h"

namespace fleet::planner {

namespace {

Json without_nulls(const Json& object) {
  if (object.as<Json::Object>() == nullptr) return object;
  Json rest = Json::object();
  for (const auto& [key, value] : object.members()) {
    if (!value.is_null()) rest.add(key, value);
  }
  return rest;
}

// Without the keys that say what their absence would.
Json file_of(const Deployment& deployment, const Json& policy) {
  const wire::ServerTemplate& server_template = deployment.find(deployment.target)->server_template;
  Json file = Json{{"name", deployment.name}}.merge(to_json(server_template));
  for (const char* key : {"command", "env", "secrets", "meta", "config"}) {
    if (file[key].items().empty() && file[key].members().empty()) file.set(key, nullptr);
  }
  if (server_template.resources.processes == wire::ResourceLimits::kUsualProcesses && !file["resources"].is_null()) {
    file.set("resources", file["resources"].without("processes"));
  }
  file.set("build", without_nulls(file["build"])).set("ports", Json::array_of(file["ports"].items(), without_nulls));
  return without_nulls(file.merge(policy).set("rollout", deployment.policy.written["rollout"]));
}

}  // namespace

Json spec_of(const Deployment& deployment) { return file_of(deployment, deployment.policy_in_file); }

Json state_of(const Deployment* deployment) {
  if (deployment == nullptr || deployment->is_set_aside) return {};
  return file_of(*deployment, deployment->policy.written)
      .add("revision", deployment->target)
      .add("state", name_of(deployment->stage, kStages));
}

Json manual_scale_of(const Deployment& deployment) {
  if (deployment.is_set_aside) return {};
  const Difference difference =
      Difference::between(deployment.policy_in_file.without("rollout"), deployment.policy.written.without("rollout"),
                          [](std::string_view) { return true; });
  return difference.empty() ? Json() : difference.after;
}

}  // namespace fleet::planner
