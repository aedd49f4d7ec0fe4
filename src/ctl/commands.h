#pragma once

#include <map>
#include <string>
#include <vector>

#include "ctl/client.h"

namespace fleet::ctl {

// All that the commands take from the command line, as it was typed.
struct Options {
  bool json = false;
  std::string server;
  std::string subject;  // A deployment, its file, or a node.
  std::string ready;
  std::string min;
  std::string max;
  std::string location;
  std::string wait_ms;
  std::string key;
  std::string context;
  std::string version;
  std::vector<std::string> meta;
  std::vector<std::string> claims;
  std::vector<std::string> players;
  std::string size;
  std::string party;
  std::string queue;
  std::string seats;
  std::string ttl;
  bool join_in_progress = false;
  bool wait = false;
  bool dry_run = false;
  bool follow = false;
  bool agent_log = false;
  bool undo = false;
  bool exit = false;
  bool is_private = false;
  bool restore = false;
  bool no_wait = false;
  bool no_pull = false;
  bool force = false;
  bool allow_writes = false;
  std::string launch;
  std::string file;
  std::string round;
  std::string update;
  std::string mode;
  std::string image;
  std::string slot;
  std::string revision;
  std::string token_name;
  std::vector<std::string> words;
  std::vector<std::string> capacities;
  std::vector<std::string> scopes;
  std::map<std::string, std::string> query;  // Flags that are passed on as parameters.
  std::string teams;
};

inline constexpr auto kScopeChoices = "agent, allocate, manage, read, deploy, node or heartbeat";

// An error whose code is "usage" is the command line's fault.

// matches.cpp
Result<> allocate(Client& client, const Options& options);
Result<> ticket(Client& client, const Options& options);
Result<> reserve(Client& client, const Options& options);

// history.cpp
Result<> matches(Client& client, const Options& options);
Result<> events(Client& client, const Options& options);

// mcp.cpp
Result<> serve_mcp(Client& client, const Options& options);

// operations.cpp
Result<> servers(Client& client, const Options& options);
Result<> logs(Client& client, const Options& options);
Result<> console(Client& client, const Options& options);
Result<> recycle(Client& client, const Options& options);
Result<> new_token(const Options& options);

// deployments.cpp
Result<> deploy(Client& client, const Options& options);
Result<> undeploy(Client& client, const Options& options);
Result<> roll_back(Client& client, const Options& options);
Result<> promote(Client& client, const Options& options);
Result<> scale(Client& client, const Options& options);
Result<> deployments(Client& client, const Options& options);

// import.cpp
Result<> import_fleet(const Options& options);

// nodes.cpp
Result<> nodes(Client& client, const Options& options);
Result<> show_node(Client& client, const Options& options);
Result<> drain(Client& client, const Options& options);

// node_upkeep.cpp
Result<> update_install(Client& client, const Options& options);
Result<> check_build(Client& client, const Options& options);
Result<> switch_image(Client& client, const Options& options);
Result<> update_node(Client& client, const Options& options);
Result<> configure_node(Client& client, const Options& options);
Result<> reserve_slot(Client& client, const Options& options);
Result<> delete_demo(Client& client, const Options& options);
Result<> node_logs(Client& client, const Options& options);

// launches.cpp
Result<> start_launch(Client& client, const Options& options);
Result<> stop_launch(Client& client, const Options& options);
Result<> launches(Client& client, const Options& options);
Result<> launch_status(Client& client, const Options& options);
Result<> launch_console(Client& client, const Options& options);
Result<> start_match(Client& client, const Options& options);
Result<> restore_round(Client& client, const Options& options);
Result<> print_backup(Client& client, const Options& options);

// retire.cpp
Result<> retire(Client& client, const Options& options);

// fleet_config.cpp
Result<> get_config(Client& client, const Options& options);
Result<> set_config(Client& client, const Options& options);

inline Error usage(std::string message) { return {std::move(message), "usage"}; }

}  // namespace fleet::ctl
