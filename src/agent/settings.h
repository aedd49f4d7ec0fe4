#pragma once

#include "agent/flags.h"
#include "artifacts/bucket.h"
#include "base/url.h"
#include "config/placeholders.h"
#include "net/tls.h"
#include "process/launch_folder.h"
#include "process/spawn.h"
#include "session/server.h"

namespace fleet::agent {

// The flags, the environment and the config file, checked and put together.
struct Settings {
  Flags flags;  // With what the pod says laid over them.
  session::Setup setup;
  config::Config config;
  std::optional<process::LaunchFolder> launch_folder;
  config::Placeholders local;         // Its SDK port is the flag's.
  std::optional<uint16_t> grpc_port;  // By the flags.
  std::optional<HostPort> status_listen;
  struct Hook {
    HostPort address;
    std::string path;
  };
  std::optional<Seconds> pod_grace;         // In one of Discovery's pods.
  std::vector<std::string> pod_containers;  // That a sidecar can see, the game's first.
  bool spares_game = false;                 // A sidecar may not kill it.
  std::optional<Hook> hook;                 // A sidecar's.
  std::optional<Url> discovery;
  net::TlsContext tls;  // If any URL needs it.
  std::string rcon_password;
  std::string artifacts_authorization;
  std::optional<artifacts::Bucket> bucket;
  std::vector<std::string> own_files;

  // Discovery, or the node of an agent with --once. From the files each time, so that either can change.
  struct Upstream {
    Url url;
    std::string token;
  };
  Result<Upstream> upstream() const;
  bool is_finisher() const { return !flags.finish.empty(); }
  bool has_own_cgroup() const;
  std::string match_files_root() const;
  std::optional<uint16_t> game_port() const;  // The local side of the first --port.
  std::optional<uint16_t> console_port() const;
  Result<std::vector<std::string>> game_arguments(uint16_t sdk_port) const;
  // 0 for a port that is not served. `variables` are those of another host's SDK.
  process::Command game_command(uint16_t http_port, uint16_t rpc_port, const wire::Meta& variables) const;

  // Whether this machine allows a config, be it the file's or the fleet's.
  Result<> check(const config::Config& candidate) const;
};

Result<Settings> load_settings(Flags flags);

std::vector<std::string> environment_without_secrets();  // Ours, for a child.

}  // namespace fleet::agent
