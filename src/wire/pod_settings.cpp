#include "wire/pod_settings.h"

#include "wire/reports.h"

namespace fleet::wire {

Json to_json(const PodSettings& pod_settings) {
  const auto port = [](const PodSettings::Port& one) {
    return Json{{"name", one.name}, {"public", one.outer}, {"local", one.local}};
  };
  Json written{{"discovery", pod_settings.discovery},
               {"server_id", pod_settings.server},
               {"version", pod_settings.version},
               {"meta", pod_settings.meta},
               {"ports", Json::array_of(pod_settings.ports, port)},
               {"config", pod_settings.config},
               {"grace_seconds", pod_settings.grace.count()},
               {"at_pod_ip", pod_settings.is_reached_at_pod_ip},
               {"host_network", pod_settings.shares_host_network}};
  if (const auto& sidecar = pod_settings.sidecar) {
    written.add("sidecar", {{"http_port", sidecar->http_port},
                            {"grpc_port", sidecar->grpc_port},
                            {"hook_port", sidecar->hook_port},
                            {"hook_key", sidecar->hook_key}});
  }
  return written;
}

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
  }
  return pod_settings;
}

}  // namespace fleet::wire
