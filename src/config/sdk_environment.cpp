#include "config/sdk_environment.h"

#include "base/text.h"

namespace fleet::config {

namespace {

// The SDKs put these ids into URLs as they are, and Go's refuses any other character.
std::string plain_id(std::string_view text) {
  constexpr size_t kMaxLength = 128;
  std::string id(text.substr(0, kMaxLength));
  for (char& letter : id) {
    if (!is_word({&letter, 1}, "", 1, 1)) letter = '-';
  }
  return id;
}

}  // namespace

wire::Meta gamelift_variables(uint16_t port, bool has_tls, std::string_view token, std::string_view server) {
  return {{"GAMELIFT_SDK_WEBSOCKET_URL", cat(has_tls ? "wss" : "ws", "://127.0.0.1:", port)},
          {"GAMELIFT_SDK_AUTH_TOKEN", std::string(token)},
          {"GAMELIFT_SDK_PROCESS_ID", plain_id(server)},
          {"GAMELIFT_SDK_HOST_ID", plain_id(server)},
          {"GAMELIFT_SDK_FLEET_ID", std::string(kGameLiftFleetId)}};
}

Json PlayFabHost::settings_file() const {
  Json by_name = Json::object();
  Json mappings = Json::array();
  for (const Port& port : ports) {
    by_name.add(port.name, cat(port.local));
    mappings.push({{"name", port.name}, {"serverListeningPort", port.local}, {"clientConnectionPort", port.outer}});
  }
  return {{"heartbeatEndpoint", cat("127.0.0.1:", sdk_port)},
          {"sessionHostId", plain_id(server)},
          {"vmId", server},
          {"logFolder", log_folder},
          {"sharedContentFolder", ""},
          {"certificateFolder", ""},
          {"buildMetadata", meta},
          {"gamePorts", std::move(by_name)},
          {"publicIpV4Address", address},
          {"IpV4Address", address},
          {"fullyQualifiedDomainName", address},
          // The C++ SDK reads the second spelling, and Go's the third.
          {"gameServerConnectionInfo",
           {{"publicIpV4Address", address},
            {"publicIpV4Adress", address},
            {"IpV4Address", address},
            {"gamePortsConfiguration", std::move(mappings)}}}};
}

wire::Meta PlayFabHost::variables(std::string_view settings_path) const {
  const auto location = meta.find("location");
  return {{"GSDK_CONFIG_FILE", std::string(settings_path)},
          {"PF_BUILD_ID", version},
          {"PF_REGION", location == meta.end() ? "" : location->second}};
}

}  // namespace fleet::config
