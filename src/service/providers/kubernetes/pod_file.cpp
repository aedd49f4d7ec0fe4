#include "service/providers/kubernetes/pod_file.h"

#include <cmath>

#include "base/text.h"
#include "service/providers/kubernetes/manifest.h"
#include "wire/sdk_ports.h"

namespace fleet::kubernetes {

namespace {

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

// Nothing for a form of quantity that is left to the API server.
std::optional<int64_t> millicpus_in(const Json& quantity) {
  const std::string text = quantity.as<std::string>() != nullptr ? quantity.text() : quantity.dump();
  char* unit = nullptr;
  const double number = std::strtod(text.c_str(), &unit);
  const std::string_view suffix = unit;
  const bool is_plausible = number >= 0 && number < 1e9;
  if (unit == text.c_str() || !is_plausible || (!suffix.empty() && suffix != "m")) return std::nullopt;
  return std::llround(suffix.empty() ? number * 1000 : number);
}

std::vector<Field> all_containers(const Field& spec) {
  std::vector<Field> all;
  for (const char* kind : {"containers", "initContainers"}) {
    for (const Field& one : spec[kind].items(spec[kind].json().items().size())) all.push_back(one);
  }
  return all;
}

void check_images(const Field& spec) {
  for (const Field& container : all_containers(spec)) {
    const Json& image = container.json()["image"];
    const bool gets_ours = image.is_null() && container.json()["name"].text() == wire::PodTemplate::kAgentContainer;
    if (!gets_ours && trim(image.text()).empty()) container["image"].fail("must name an image");
  }
}

// A pod's containers share their ports, so one of the agent's would be published in place of the game's.
void check_ports(const Field& top, const wire::PodTemplate& pod, const config::Integration& integration) {
  const auto refuse_agents = [&](const Field& field) {
    const int64_t port = field.json().integer();
    if (port == 0) return;
    if (port == integration.sdk_port || port == integration.grpc_port) {
      field.fail(
          cat("is ", port, ", which is a TCP port of the SDK: choose another, or move that in config.integration"));
    } else if (port == kHookPort && pod.has_sidecar) {
      field.fail(cat("is ", port, ", which is the TCP port of the sidecar's stop hook: choose another"));
    }
  };
  const auto declared = top["ports"].items(pod.ports.size());
  for (size_t index = 0; index < declared.size(); ++index) {
    const wire::PodPort& port = pod.ports[index];
    if (port.protocol != wire::PortProtocol::udp) refuse_agents(declared[index]["containerPort"]);
  }
  for (const Field& container : all_containers(top["template"]["spec"])) {
    for (const Field& port : container["ports"].items(container.json()["ports"].items().size())) {
      const bool is_tcp = port.json()["protocol"].is_null() || port.json()["protocol"] == "TCP";
      if (is_tcp && port.json()["hostPort"].integer() != 0) refuse_agents(port["containerPort"]);
    }
  }
}

// Either could be the one that is meant, so neither wins.
void check_resources(const Field& field, const wire::ServerTemplate& server_template, const wire::PodTemplate& pod) {
  const Json& own = pod.game()["resources"];
  const auto refuse_both = [&](const char* ours, const char* kind, const char* theirs) {
    if (!field[ours] || own[kind][theirs].is_null()) return;
    field[ours].fail(cat("is also set by the template, as resources.", kind, ".", theirs, " of the container ",
                         pod.container, ": keep one of the two"));
  };
  refuse_both("cpu", "requests", "cpu");
  refuse_both("memoryMb", "requests", "memory");
  refuse_both("memoryMb", "limits", "memory");
  if (const auto limit = millicpus_in(own["limits"]["cpu"]);
      limit && *limit < server_template.resources.size.millicpus) {
    field["cpu"].fail(
        cat("is more than resources.limits.cpu of the container ", pod.container, ", which is ", *limit, "m"));
  }
  if (server_template.resources.processes != wire::ResourceLimits::kUsualProcesses) {
    field["processes"].fail("is for nodes: a pod's limit is its kubelet's podPidsLimit");
  }
}

}  // namespace

void check_pod_file(const Field& top, const planner::DeploymentFile& file) {
  const wire::PodTemplate& pod = *file.server_template.pod;
  if (file.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos ||
      file.name.ends_with('-')) {
    top["name"].fail("begins its pods' names, so it must be of a-z 0-9 and -, with no - at the end");
  }
  const config::Config config = planner::config_of(file.server_template);
  if (pod.pod_template["spec"]["hostNetwork"].is_true()) {
    wire::refuse_sdk_ports(top["config"]);
  } else {
    check_ports(top, pod, config.integration);
  }
  check_resources(top["resources"], file.server_template, pod);
  if (pod.has_sidecar) check_sidecars_config(top["config"], config);
  check_images(top["template"]["spec"]);
}

}  // namespace fleet::kubernetes
