#pragma once

#include "base/json.h"
#include "wire/status.h"

// What GameLift's and PlayFab's SDKs read as they start. The agent gives it to a game that it wraps, and Discovery to
// the container beside a sidecar.
namespace fleet::config {

// For a game that the agent does not start, and so cannot hand a secret.
inline constexpr std::string_view kUsualGameLiftToken = "local";
inline constexpr std::string_view kGameLiftFleetId = "fleet-local";

wire::Meta gamelift_variables(uint16_t port, bool has_tls, std::string_view token, std::string_view server);

struct PlayFabHost {
  struct Port {
    std::string name;
    uint16_t outer = 0;
    uint16_t local = 0;
  };

  uint16_t sdk_port = 0;
  std::string server;
  std::string version;
  std::string address;  // Empty where it is not known yet.
  std::vector<Port> ports;
  wire::Meta meta;
  std::string log_folder;

  Json settings_file() const;
  wire::Meta variables(std::string_view settings_path) const;
};

}  // namespace fleet::config
