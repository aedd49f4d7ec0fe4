#include "agent/pod.h"

#include "base/text.h"
#include "io/process.h"

namespace fleet::agent {

Result<std::optional<wire::PodSettings>> read_pod(const Flags& flags) {
  if (flags.pod.empty()) return std::optional<wire::PodSettings>();
  const auto document = Json::parse_envelope(flags.pod);
  const auto pod = document ? read_json(*document, wire::read_pod_settings) : document.error();
  if (!pod) return Error{"--pod is Discovery's to set: " + pod.error().message};
  return std::optional(*pod);
}

void overlay_pod(const wire::PodSettings& pod, Flags& flags) {
  flags.discovery = pod.discovery;
  flags.token_file.clear();
  flags.server_id = pod.server.str();
  flags.game_version = pod.version;
  flags.address = pod.is_reached_at_pod_ip ? io::environment(wire::PodSettings::kIpVariable) : "";
  flags.location.clear();
  flags.ports.clear();
  for (const auto& [name, outer, local] : pod.ports) flags.ports.push_back(cat(name, "=", outer, ":", local));
  for (const auto& [key, value] : pod.meta) flags.meta.push_back(cat(key, "=", value));
  flags.config_sections = pod.config;
  if (pod.sidecar) {
    flags.sdk_port = cat(pod.sidecar->http_port);
    flags.grpc_port = cat(pod.sidecar->grpc_port);
  } else if (pod.shares_host_network) {
    flags.sdk_port = "0";
  }
}

void settle_in_pod(const wire::PodSettings& pod, Settings& settings) {
  config::Config& config = settings.config;
  settings.pod_grace = pod.grace;
  // An eviction may come before the pod is marked as in use.
  if (config.stop.wait_for_sessions == 0s) {
    config.stop.wait_for_sessions = pod.grace - std::min(config.stop.term_timeout, pod.grace / 10);
  }
  if (!pod.sidecar) return;
  settings.setup.is_sidecar = true;
  settings.pod_containers = pod.sidecar->containers;
  settings.spares_game = pod.sidecar->spares_game;
  // On a dual-stack cluster the kubelet may call either of the pod's addresses.
  settings.hook = {{pod.shares_host_network ? wire::PodSettings::kHookHostOnHostNetwork : "::", pod.sidecar->hook_port},
                   cat(wire::PodSettings::kHookPath, pod.sidecar->hook_key)};
  // The agent may be running while the game's image is still being pulled. Its deployment limits the wait.
  config.health.start_timeout = config.health.start_timeout.value_or(0s);
  if (!config.health.check && !config.requires_ready() && settings.game_port()) {
    config.health.check = config::Check::port;
  }
}

}  // namespace fleet::agent
