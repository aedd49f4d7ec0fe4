#pragma once

#include "base/field.h"
#include "base/text.h"

namespace fleet::wire {

// Servers that share a machine's network each get free ports for the SDK, so an agent's config for them may name none.
inline void refuse_sdk_ports(const Field& config) {
  constexpr std::string_view kCause =
      "cannot be set, since servers that share a machine's network each get a free port. The game finds it in ";
  for (const Field& integration : {config["integration"], config["agentConfig"]["integration"]}) {
    if (const Field port = integration["sdkPort"]) {
      port.fail(cat(kCause, "AGONES_SDK_HTTP_PORT. Unreal reads no such variable, so add to its command ",
                    "-ini:Game:[/Script/Agones.AgonesSubsystem]:HttpPort={sdk_port}"));
    }
    if (const Field port = integration["grpcPort"]) port.fail(cat(kCause, "AGONES_SDK_GRPC_PORT"));
  }
}

}  // namespace fleet::wire
