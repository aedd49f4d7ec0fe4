#pragma once

#include "base/url.h"
#include "cli/command_line.h"
#include "net/tls.h"
#include "node/ankor/commands.h"
#include "node/core/slots.h"
#include "node/spot_watch.h"
#include "process/resource_meter.h"

namespace fleet::node {

// The command line as it was typed, or as the environment gives it.
struct Flags {
  std::string discovery;
  std::string token_file;
  std::string ca_file;
  std::string state_dir;
  std::string slots;
  std::string cpus;
  std::string memory_mb;
  std::string ports = "7777-7999";
  std::string node_id;
  std::string location;
  std::string address;
  std::string secrets_dir;
  std::string config;
  std::string download_mbit = "200";
  std::string status_listen;
  std::string beacon_listen;
  bool on_trial = false;
  cli::LogFlags log;
};

cli::CommandLine declare(Flags& flags);

// The flags and the config file, checked. Its paths are whole, since agents run in other folders.
struct Settings {
  wire::NodeHello identity;
  ankor::Commands commands;
  Config local;  // Before any edit of the controller's.
  Supply supply;
  wire::Isolation isolation = wire::Isolation::none;
  std::string config_file;
  std::string ca_file;
  std::string token_file;
  std::string state_dir;  // It exists, and has no symlink.
  std::string secrets_dir;
  std::string agent;
  int64_t paced_bytes_per_second = 0;
  std::optional<HostPort> status_listen;
  std::optional<HostPort> beacon_listen;
  std::optional<SpotSettings> spot;

  bool is_on_trial = false;

  std::string install_dir() const { return ankor::install_dir(state_dir); }
  process::ResourceMeter make_meter() const;  // Of all that its servers may use.
  Result<std::string> token() const;          // From the file each time, so that it can be rotated.
};

Result<Settings> load_settings(const Flags& flags);

}  // namespace fleet::node
