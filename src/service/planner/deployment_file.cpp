#include "service/planner/deployment_file.h"

#include "base/text.h"
#include "config/config_file.h"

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
    if (const auto filled = sample_server(server_template).fill(text.json().text()); !filled) {
      text.fail(cat(split(filled.error().message, ',').front(), ", but ports has no such name"));
    }
    if (!known.fill(text.json().text())) text.fail("has {sdk_port}, which only command can have");
  };
  for (const Field& word : top["command"].items(SIZE_MAX)) check(word);
  known.sdk_port.reset();
  for (const auto& [name, value] : top["env"].members(SIZE_MAX, SIZE_MAX)) check(value);
}

}  // namespace

DeploymentFile read_deployment_file(const Field& top) {
  top.allow_only({"name", "provider", "version", "build", "command", "env", "secrets", "ports", "meta", "resources",
                  "spot", "config", "template", "container", "agent", "scale", "locations", "rollout"});
  if (!wire::is_plain_name(top["name"].json().text())) top["name"].fail(wire::kPlainNameRule);

  DeploymentFile file{top["name"].json().text(), wire::read_server_template(top), read_policy(top)};
  for (const char* key : {"deployment", "location"}) {
    if (top["meta"][key]) top["meta"][key].fail("is added to each server's meta, and cannot be set here");
  }
  check_placeholders(top, file.server_template);
  const auto config = config::read_config(file.server_template.config.dump(), sample_server(file.server_template));
  if (!config) top["config"].fail("has a mistake: " + config.error().message);
  return file;
}

config::Config config_of(const wire::ServerTemplate& server_template) {
  auto config = config::read_config(server_template.config.dump(), sample_server(server_template));
  return config ? std::move(*config) : config::Config();
}

}  // namespace fleet::planner
