#pragma once

#include "wire/status.h"

namespace fleet::wire {

// Agones's policies: the host's side is any free one; so, and the container's is the same; it is fixed; there is none.
enum class PortPolicy : uint8_t { dynamic, passthrough, fixed, none };
inline constexpr std::array<std::string_view, 4> kPortPolicies = {"Dynamic", "Passthrough", "Static", "None"};

enum class PortProtocol : uint8_t { udp, tcp, both };
inline constexpr std::array<std::string_view, 3> kPortProtocols = {"UDP", "TCP", "TCPUDP"};

struct PodPort {
  std::string name;
  PortPolicy policy = PortPolicy::passthrough;
  PortProtocol protocol = PortProtocol::udp;
  uint16_t container_port = 0;
  uint16_t host_port = 0;
  std::string container;

  bool operator==(const PodPort&) const = default;
};

// What a template has in place of a build, when its servers are pods.
struct PodTemplate {
  static constexpr std::string_view kAgentContainer = "fleet-agent";

  Json pod_template;
  std::string container;  // The game's.
  bool has_sidecar = true;
  std::vector<PodPort> ports;

  const Json& game() const { return pod_template["spec"]["containers"].find("name", container); }
  bool operator==(const PodTemplate&) const = default;
};

PodTemplate read_pod_template(const Field& server_template);
Json to_json(const PodTemplate& pod);  // The keys that it adds to its template's, or replaces.

}  // namespace fleet::wire
