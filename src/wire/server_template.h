#pragma once

#include "wire/build.h"
#include "wire/pod_template.h"
#include "wire/size.h"

namespace fleet::wire {

// What a deployment runs. A change to any of it but its build's URL is a new revision.
struct ServerTemplate {
  std::string version;
  Build build;
  std::vector<std::string> command;
  ByName<std::string> env;
  std::vector<std::string> secrets;
  std::vector<std::string> ports;
  Meta meta;
  ResourceLimits resources;
  bool tolerates_spot = false;
  Json config;  // With its keys sorted, so that their order makes no revision.

  std::optional<PodTemplate> pod;

  std::string_view provider() const { return pod ? "kubernetes" : "nodes"; }
  bool operator==(const ServerTemplate&) const = default;
};

ServerTemplate read_server_template(const Field& field);
void read_process(const Field& field, ServerTemplate& server_template);  // Its command, env, secrets and config.
Json to_json(const ServerTemplate& server_template);

bool is_plain_name(std::string_view name);  // Safe in a path, a URL and a server's id.
inline constexpr std::string_view kPlainNameRule =
    "must be 1 to 50 characters from A-Z a-z 0-9 _ . -, starting with a letter or digit";

}  // namespace fleet::wire
