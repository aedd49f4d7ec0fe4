#pragma once

#include "wire/status.h"

namespace fleet::wire {

// All that Discovery tells the agent of a pod, in one variable. It outranks the agent's flags, since an image's
// entrypoint may name a port that is right only where nothing maps it.
struct PodSettings {
  static constexpr std::string_view kVariable = "FLEET_POD";
  static constexpr const char* kIpVariable = "FLEET_POD_IP";
  static constexpr std::string_view kHookPath = "/before-stop/";
  static constexpr const char* kHookHostOnHostNetwork = "127.0.0.1";  // There the kubelet finds no address by itself.

  struct Port {
    std::string name;
    uint16_t outer = 0;
    uint16_t local = 0;

    static void fields(auto& self, auto& field) { field("name", self.name)("public", self.outer)("local", self.local); }
  };

  // What only an agent beside the game's container needs.
  struct Sidecar {
    uint16_t http_port = 0;
    uint16_t grpc_port = 0;
    uint16_t hook_port = 0;
    std::string hook_key;                 // After kHookPath, so that nobody but the kubelet can stop the server.
    std::vector<std::string> containers;  // Whose processes it can see, the game's first.
    bool spares_game = false;             // It may be seen, but not killed.

    static void fields(auto& self, auto& field) {
      field("http_port", self.http_port)("grpc_port", self.grpc_port);
      field("hook_port", self.hook_port)("hook_key", self.hook_key)("containers", self.containers);
      field("spares_game", self.spares_game);
    }
  };

  std::string discovery;
  ServerId server;
  std::string version;
  Meta meta;
  std::vector<Port> ports;
  Json config;
  Seconds grace{};  // From the pod's deletion until it is killed.
  bool is_reached_at_pod_ip = false;
  bool shares_host_network = false;
  std::optional<Sidecar> sidecar;

  static void fields(auto& self, auto& field) {
    field("discovery", self.discovery)("server_id", self.server)("version", self.version)("meta", self.meta);
    field("ports", self.ports)("config", self.config)("grace_seconds", self.grace.count());
    field("at_pod_ip", self.is_reached_at_pod_ip)("host_network", self.shares_host_network);
    field.or_absent("sidecar", self.sidecar);
  }
};

Json to_json(const PodSettings& pod_settings);
PodSettings read_pod_settings(const Field& field);

}  // namespace fleet::wire
