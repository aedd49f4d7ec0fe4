#include "service/planner/deployment_file.h"

#include "base/text.h"
#include "config/config_file.h"
#include "wire/sdk_ports.h"

namespace fleet::planner {

namespace {

// As any of its servers will have them. The SDK's port is chosen only once the config has been read.
config::Placeholders sample_server(const wire::ServerTemplate& server_template) {
  config::Placeholders known{.id = "server", .sdk_port = 0};
  for (const std::string& name : server_template.ports) known.ports.emplace_back(name, 7777 + known.ports.size());
  return known;
}

void check_placeholders(const Field& top, const wire::ServerTemplate& server_template) {
  config::Placeholders known = sample_server(server_template);
  const auto check = [&](const Field& text) {
    const auto filled = known.fill(text.json().text());
    if (filled) return;
    const std::string& problem = filled.error().message;
    text.fail(problem.starts_with("has {port") ? cat(split(problem, ',').front(), ", but ports has no such name")
                                               : "has {sdk_port}, which only command can have");
  };
  for (const Field& word : top["command"].items(SIZE_MAX)) check(word);
  known.sdk_port.reset();
  for (const auto& [name, value] : top["env"].members(SIZE_MAX, SIZE_MAX)) check(value);
}

// A sidecar has neither the game's output nor its standard input, and the game has one life.
void check_sidecars_config(const Field& field, const config::Config& config) {
  constexpr std::string_view kNeedsEntrypoint = R"(needs "agent": "entrypoint")";
  if (config.recycle.policy != config::Policy::restart) field["recycle"]["policy"].fail(kNeedsEntrypoint);
  if (config.health.check == config::Check::log || config.health.check == config::Check::exec) {
    field["health"]["check"].fail(kNeedsEntrypoint);
  }
  for (const char* key : {"onExit", "uid", "gid", "tty"}) {
    if (field["game"][key]) field["game"][key].fail(kNeedsEntrypoint);
  }
  if (field["stop"]["shutdownCommand"]) field["stop"]["shutdownCommand"].fail(kNeedsEntrypoint);
}

void check_config(const Field& field, const wire::ServerTemplate& server_template) {
  const auto config = config::read_config(server_template.config.dump(), sample_server(server_template));
  if (!config) return field.fail("has a mistake: " + config.error().message);
  if (!server_template.pod || server_template.pod->pod_template["spec"]["hostNetwork"].is_true())
    wire::refuse_sdk_ports(field);
  if (server_template.pod) {
    if (server_template.pod->has_sidecar) check_sidecars_config(field, *config);
    return;
  }
  for (const char* key : {"root", "imageDir"}) {
    if (server_template.build.exists() && field["game"][key]) {
      field["game"][key].fail("cannot go with a build, since the node sets it");
    }
  }
  if (field["artifacts"]["spoolDir"]) field["artifacts"]["spoolDir"].fail("is the node's to set");
  if (server_template.build.shared && config->recycle.policy != config::Policy::restart) {
    field["recycle"]["policy"].fail("would delete files of a build that servers share");
  }
}

bool can_begin_a_pods_name(std::string_view name) {
  return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos &&
         !name.ends_with('-');
}

}  // namespace

DeploymentFile read_deployment_file(const Field& top) {
  top.allow_only({"name", "provider", "version", "build", "command", "env", "secrets", "ports", "meta", "config",
                  "template", "container", "agent", "scale", "locations", "rollout"});
  if (!wire::is_plain_name(top["name"].json().text())) top["name"].fail(wire::kPlainNameRule);

  DeploymentFile file{top["name"].json().text(), wire::read_server_template(top), read_policy(top)};
  if (file.server_template.pod && !can_begin_a_pods_name(file.name)) {
    top["name"].fail("begins its pods' names, so it must be of a-z 0-9 and -, with no - at the end");
  }
  for (const char* key : {"deployment", "location"}) {
    if (top["meta"][key]) top["meta"][key].fail("is added to each server's meta, and cannot be set here");
  }
  check_placeholders(top, file.server_template);
  check_config(top["config"], file.server_template);
  return file;
}

config::Config config_of(const wire::ServerTemplate& server_template) {
  auto config = config::read_config(server_template.config.dump(), sample_server(server_template));
  return config ? std::move(*config) : config::Config();
}

}  // namespace fleet::planner
