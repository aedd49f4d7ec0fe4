// What a game's SDK needs in order to find us. The fleet's config may change the profile, so each start asks afresh.

#include <filesystem>

#include "agent/agent.h"
#include "config/sdk_environment.h"

namespace fleet::agent {

wire::Meta Agent::introduce_gamelift(bool has_tls) {
  const std::string token = settings_.setup.wraps_game ? io::random_secret() : std::string(config::kUsualGameLiftToken);
  gamelift_->expect_process(token);
  return config::gamelift_variables(gamelift_->port(), has_tls, token, settings_.local.id);
}

Result<wire::Meta> Agent::introduce_playfab() {
  if (settings_.setup.is_sidecar) return {};  // Its pod has the file.
  if (!endpoint_) return Error{"the playfab profile needs the SDK endpoint, which this agent started without"};
  std::error_code ignored;
  const std::filesystem::path root = settings_.match_files_root();
  config::PlayFabHost host{.sdk_port = endpoint_->port(),
                           .server = settings_.local.id,
                           .version = settings_.setup.identity.version,
                           .meta = settings_.setup.meta,
                           .log_folder = std::filesystem::absolute(root / "logs/", ignored)};
  // The C++ SDK makes the folder itself, and then writes its first log elsewhere.
  if (settings_.setup.wraps_game && mkdir(host.log_folder.c_str(), ACCESSPERMS) == 0) {
    const auto id_or_ours = [](std::optional<int64_t> id) { return static_cast<id_t>(id.value_or(-1)); };
    std::ignore = lchown((root / "logs").c_str(), id_or_ours(config_.game.uid), id_or_ours(config_.game.gid));
  }
  server_.access.look([&](const session::Server& server) { host.address = server.view()->address; });
  for (const auto& [name, local] : settings_.local.ports) {
    host.ports.push_back({name, settings_.setup.identity.ports[host.ports.size()].port, local});
  }
  // A game that is started by hand is given the path by hand, so that must be the same each time.
  const std::string name = settings_.setup.wraps_game ? settings_.setup.instance_id : cat(endpoint_->port());
  if (const Result<> written = playfab_file_.write(name, host.settings_file().dump()); !written) return written.error();
  return host.variables(playfab_file_.path());
}

Result<> Agent::receive_next_game() {
  config::Config next;
  server_.access.look([&](const session::Server& server) { next.integration = server.config().integration; });
  if (Result<> opened = open_second_port(next); !opened) return opened;

  Result<wire::Meta> variables;
  if (next.is_gamelift()) variables = introduce_gamelift(next.integration.gamelift.tls);
  if (next.is_playfab()) variables = introduce_playfab();
  if (!variables) return variables.error();
  command_ = settings_.game_command(endpoint_ ? endpoint_->port() : 0, grpc_ ? grpc_->port() : 0, *variables);
  if (settings_.setup.stops_game() || variables->empty()) return {};
  std::string words;
  for (const auto& [name, value] : *variables) {
    if (!value.empty()) words += cat(" ", name, "=", value);
  }
  log::info("start the game with", words);
  return {};
}

}  // namespace fleet::agent
