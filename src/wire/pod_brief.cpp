#include "wire/pod_brief.h"

#include "wire/reports.h"

namespace fleet::wire {

Json to_json(const PodBrief& brief) {
  const auto port = [](const PodBrief::Port& one) {
    return Json{{"name", one.name}, {"public", one.outer}, {"local", one.local}};
  };
  Json written{{"discovery", brief.discovery},
               {"server_id", brief.server},
               {"version", brief.version},
               {"meta", brief.meta},
               {"ports", Json::array_of(brief.ports, port)},
               {"config", brief.config},
               {"grace_seconds", brief.grace.count()},
               {"at_pod_ip", brief.is_reached_at_pod_ip},
               {"host_network", brief.shares_host_network}};
  if (const auto& sidecar = brief.sidecar) {
    written.add("sidecar", {{"http_port", sidecar->http_port},
                            {"grpc_port", sidecar->grpc_port},
                            {"hook_port", sidecar->hook_port},
                            {"hook_key", sidecar->hook_key}});
  }
  return written;
}

PodBrief read_pod_brief(const Field& field) {
  const auto port = [](const Field& number) { return static_cast<uint16_t>(number.integer(0, UINT16_MAX)); };
  PodBrief brief{.discovery = field["discovery"].json().text(),
                 .server = field["server_id"].id<ServerId>(),
                 .version = field["version"].json().text(),
                 .meta = read_meta(field["meta"]),
                 .config = field["config"].json(),
                 .grace = Seconds(field["grace_seconds"].integer(0, INT32_MAX)),
                 .is_reached_at_pod_ip = field["at_pod_ip"].boolean_or(false),
                 .shares_host_network = field["host_network"].boolean_or(false)};
  for (const Field& one : field["ports"].items(kMaxPorts)) {
    brief.ports.push_back({one["name"].json().text(), port(one["public"]), port(one["local"])});
  }
  if (const Field sidecar = field["sidecar"]) {
    brief.sidecar = {port(sidecar["http_port"]), port(sidecar["grpc_port"]), port(sidecar["hook_port"]),
                     sidecar["hook_key"].text(1, kMaxIdLength)};
  }
  return brief;
}

}  // namespace fleet::wire
