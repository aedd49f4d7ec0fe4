#include "wire/pod_settings.h"

#include "base/codec.h"
#include "wire/reports.h"

namespace fleet::wire {

Json to_json(const PodSettings& pod_settings) { return encode(pod_settings); }

PodSettings read_pod_settings(const Field& field) {
  const auto port = [](const Field& number) { return static_cast<uint16_t>(number.integer(0, UINT16_MAX)); };
  PodSettings pod_settings{.discovery = field["discovery"].json().text(),
                           .server = field["server_id"].id<ServerId>(),
                           .version = field["version"].json().text(),
                           .meta = read_meta(field["meta"]),
                           .config = field["config"].json(),
                           .grace = Seconds(field["grace_seconds"].integer(0, INT32_MAX)),
                           .is_reached_at_pod_ip = field["at_pod_ip"].boolean_or(false),
                           .shares_host_network = field["host_network"].boolean_or(false)};
  for (const Field& one : field["ports"].items(kMaxPorts)) {
    pod_settings.ports.push_back({one["name"].json().text(), port(one["public"]), port(one["local"])});
  }
  if (const Field sidecar = field["sidecar"]) {
    pod_settings.sidecar = {port(sidecar["http_port"]), port(sidecar["grpc_port"]), port(sidecar["hook_port"]),
                            sidecar["hook_key"].text(1, kMaxIdLength)};
    pod_settings.sidecar->spares_game = sidecar["spares_game"].boolean_or(false);
    for (const Json& name : sidecar["containers"].json().items()) {
      pod_settings.sidecar->containers.push_back(name.text());
    }
  }
  return pod_settings;
}

}  // namespace fleet::wire
