#include "wire/server_template.h"

#include <algorithm>

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::wire {

namespace {

constexpr size_t kMaxArguments = 256;
constexpr size_t kMaxVariables = 256;

void check_variable(const Field& field, const std::string& name) {
  if (!is_word(name, "_", 0, SIZE_MAX)) field.fail("must be a variable's name, of A-Z a-z 0-9 _");
  const bool is_the_games =
      name == "FLEET_RCON_PASSWORD" || name == "FLEET_ARTIFACTS_AUTHORIZATION" || name.starts_with("FLEET_LOG_");
  if (name.starts_with("FLEET_") && !is_the_games) {
    field.fail("would set one of the agent's flags, which are not the deployment's to set");
  }
}

std::vector<std::string> read_port_names(const Field& field, bool may_be_described) {
  std::vector<std::string> names;
  for (const Field& port : field.items(kMaxPorts)) {
    const Field one = may_be_described && port.json().as<Json::Object>() != nullptr ? port["name"] : port;
    if (!is_plain_name(one.json().text())) one.fail(cat("is a port's name, and ", kPlainNameRule));
    if (std::ranges::count(names, one.json().text()) > 0) one.fail("is listed twice");
    names.push_back(one.json().text());
  }
  return field ? names : std::vector<std::string>{"game"};
}

std::optional<PodTemplate> read_provider(const Field& field) {
  constexpr std::array<std::string_view, 2> kProviders = {"nodes", "kubernetes"};
  if (!field["provider"] || field["provider"].choice<size_t>(kProviders) == 0) {
    for (const char* key : {"template", "container", "agent"}) {
      if (field[key]) field[key].fail(R"(needs "provider": "kubernetes")");
    }
    return std::nullopt;
  }
  if (field["build"]) field["build"].fail("is for nodes: a pod's files are in its template's image");
  if (field["spot"].json().is_true()) field["spot"].fail("is for nodes: give the template a toleration");
  if (!field["secrets"].json().items().empty()) {
    field["secrets"].fail("is for nodes: give the template's container an env with a secretKeyRef");
  }
  return read_pod_template(field);
}

}  // namespace

bool is_plain_name(std::string_view name) {
  return is_word(name, "_.-", 1, 50) && is_word(name.substr(0, 1), "", 1, 1);
}

void read_process(const Field& field, ServerTemplate& server_template) {
  server_template.config = field["config"] ? field["config"].json().with_sorted_keys() : Json::object();
  for (const Field& word : field["command"].items(kMaxArguments)) {
    server_template.command.push_back(read_argument(word, server_template.command.empty() ? 1 : 0));
  }
  if (server_template.command.empty() && !server_template.pod && server_template.build.image.empty()) {
    field["command"].fail(R"(is required, as in ["./server", "-port", "{port}"])");
  }
  for (const auto& [name, value] : field["env"].members(kMaxVariables, kMaxLabelLength)) {
    check_variable(value, name);
    server_template.env[name] = read_argument(value, 0);
  }
  for (const Field& name : field["secrets"].items(kMaxVariables)) {
    check_variable(name, server_template.secrets.emplace_back(name.text(1, kMaxLabelLength)));
  }
  // A node adds to these, so they must be objects.
  for (const char* section : {"game", "artifacts"}) field["config"][section].members(SIZE_MAX, SIZE_MAX);
}

ServerTemplate read_server_template(const Field& field) {
  const std::optional<PodTemplate> pod = read_provider(field);
  ServerTemplate server_template{.version = field["version"].text(1, kMaxLabelLength),
                                 .build = read_build(field["build"]),
                                 .ports = read_port_names(field["ports"], pod.has_value()),
                                 .meta = read_meta(field["meta"]),
                                 .resources = read_resource_limits(field["resources"]),
                                 .tolerates_spot = field["spot"].boolean_or(false),
                                 .pod = pod};
  if (printable(server_template.version) != server_template.version) field["version"].fail("must be printable text");
  read_process(field, server_template);
  for (const auto& [key, value] : server_template.meta) {
    if (key.find('=') != std::string::npos || (key + value).find('\0') != std::string::npos) {
      field["meta"][key].fail("must have no = in its key, and no NUL character");
    }
  }
  return server_template;
}

Json to_json(const ServerTemplate& server_template) {
  Json written{{"version", server_template.version}, {"build", to_json(server_template.build)},
               {"command", server_template.command}, {"env", server_template.env},
               {"secrets", server_template.secrets}, {"ports", server_template.ports},
               {"meta", server_template.meta},       {"config", server_template.config}};
  if (server_template.resources != ResourceLimits()) written.add("resources", to_json(server_template.resources));
  if (server_template.tolerates_spot) written.add("spot", true);
  return server_template.pod ? written.merge(to_json(*server_template.pod)) : written;
}

}  // namespace fleet::wire
