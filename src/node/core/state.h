#pragma once

#include <deque>

#include "wire/node.h"

namespace fleet::node {

// Identifies a process across restarts of the node, by when its pid may have been reused.
struct ProcessId {
  std::string boot;
  int64_t pid = 0;
  int64_t started = 0;  // In clock ticks since that boot.
  bool operator==(const ProcessId&) const = default;
};

enum class Stop : uint8_t { unasked, when_idle, now };

// What the slots keep of a run: a launch of the node's own game, which belongs to no deployment.
struct RunRecord {
  std::string key;    // The secret with which its agent and plugin dial the node.
  std::string token;  // The slot's token at the time of the start.
  std::string match_id;
  std::string map_name;
  bool has_plugin = false;
  Seconds idle_limit = 0s;
  bool was_ready = false;
  std::vector<std::string> commands;  // For its agent to run when it is ready.
};

// The launch that holds a slot.
struct SlotOccupant {
  wire::LaunchId id;
  std::string slot;
  wire::Role role;
  std::string build;     // Its hash, if it is one that is fetched.
  bool has_copy = true;  // Whether it runs in its slot's copy of a build. Assumed where it is not known.
  std::vector<uint16_t> ports;
  int64_t user_pair = 0;  // Under a root node: see UserRange.
  std::optional<RunRecord> run;
  std::optional<ProcessId> process;
  Stop stop = Stop::unasked;
  wire::LaunchEnd verdict = wire::LaunchEnd::requested;  // With `detail`, the reason for a Stop::now.
  std::string detail;

  const std::string& name() const { return role.server.empty() ? id.str() : role.server.str(); }  // For the log.
};

// A launch that has ended with match files or results undelivered.
struct Finisher {
  SlotOccupant launch;  // With the process and the token of the agent that delivers them.
  Time since;
  bool holds_slot = true;  // Its files may still be in it.
};

// Who the node is to Discovery.
struct Membership {
  std::string identity;
  wire::NodeId id;  // These two are as at its last welcome.
  std::string store_id;

  static void fields(auto& self, auto& field) {
    field("identity", self.identity)("node_id", self.id)("store_id", self.store_id);
  }
  bool operator==(const Membership&) const = default;
};

// What the slots keep through a restart.
struct State {
  static constexpr int kFormat = 2;

  wire::ByName<SlotOccupant> occupants;  // By slot.
  std::deque<wire::LaunchExit> exits;    // Those that no controller has confirmed, oldest first.
  std::deque<wire::LaunchId> used_ids;   // Recent ids, which may not be started again.
  std::map<wire::LaunchId, Finisher> finishers;
  Membership membership;
};

Json to_json(const SlotOccupant& occupant);
SlotOccupant read_occupant(const Field& field);

Json to_json(const State& state);
Result<State> read_state(std::string_view text);  // Fails with the code `newer` for a later release's.

}  // namespace fleet::node
