// Changing a deployment, and reading its file back.

#include "base/text.h"
#include "service/api/deployment_answers.h"
#include "service/planner/deployment_spec.h"

namespace fleet::api {

namespace {

using deployments::Deployments;
using planner::Deployment;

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

Deployments::Done answer_edit(const ApiCall& call) {
  return [answer = call.answerer()](const Result<Deployments::Edited>& edited) {
    if (!edited) return answer(edited.error());
    const Deployment& deployment = edited->deployment;
    answer(encode(DeploymentChange{
        *edited, service::public_difference("deployment", edited->before, planner::state_of(&deployment)),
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
    call.warn("the build has not been pushed yet, which `fleetctl deploy` does for a folder");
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
                    if (Result<> current = deployment.check_is_current(named.value_or(deployment.target)); !current) {
                      return current;
                    }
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
                 {"provider", choice(kProviders)},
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
