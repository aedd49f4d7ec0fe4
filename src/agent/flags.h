#pragma once

#include "base/json.h"
#include "cli/command_line.h"

namespace fleet::agent {

// The command line as it was typed, or as the environment gives it.
struct Flags {
  std::string config;
  std::string discovery;
  std::string token_file;
  std::string ca_file;
  std::string server_id;
  std::string name;
  std::string address;
  std::vector<std::string> ports;
  std::string location;
  std::string game_version;
  std::vector<std::string> meta;
  std::string max_players = "16";
  std::string sdk_port;
  std::string grpc_port;
  std::string status_listen;
  std::string launch_dir;
  std::string pod;
  std::string finish;
  std::string run_as;
  std::string max_processes;
  std::string sandbox;
  bool in_unit = false;
  bool copy_image = false;
  bool once = false;
  bool expand_args = false;
  bool reset_on_shutdown = false;
  bool check_config = false;
  cli::LogFlags log;
  std::vector<std::string> game;
  Json config_sections;  // From `pod`. Each replaces the file's.

  bool has_own_user() const { return !max_processes.empty(); }  // Linux counts processes by user.
};

cli::CommandLine declare(Flags& flags);

}  // namespace fleet::agent
