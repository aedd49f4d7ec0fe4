#pragma once

#include "wire/recipe.h"

// Ankor's agent socket, which a node speaks. What its frames have no place for travels under the key `fleet`.
namespace fleet::wire {

inline constexpr std::string_view kNodeSocketPath = "/ws/agent";
inline constexpr std::string_view kNodeProtocolHeader = "Ankor-Protocol";
inline constexpr std::string_view kNodeProtocolVersion = "0.10";
inline constexpr size_t kMaxSlots = 64;
inline constexpr size_t kMaxLastLines = 20;

using LaunchId = Id<struct LaunchKind>;  // Ankor's `allocation_id`, which names one run of one server.
using NodeId = Id<struct NodeKind>;

bool is_uuid(std::string_view text);
std::string as_detail(std::string_view text);  // Within the protocol's bound on a text.

// What a launch is to Discovery.
struct Role {
  ServerId server;
  std::string deployment;
  int64_t revision = 0;
};

// The request `start_server`.
struct Order {
  LaunchId id;
  Role role;
  Recipe recipe;
  std::string token;  // For the agent.
};

enum class SlotState : uint8_t { idle, starting, running, stopping };
inline constexpr std::array<std::string_view, 4> kSlotStates = {"idle", "starting", "running", "stopping"};

struct SlotStatus {
  std::string id;
  SlotState state = SlotState::idle;
  bool reserved = false;
  LaunchId launch;
  Role role;
  bool leaving = false;  // Its agent has been asked to, once it is not in use.
};

enum class LaunchEnd : uint8_t { requested, clean_exit, crashed, launch_failed, config_rejected, lost };
inline constexpr std::array<std::string_view, 6> kLaunchEnds = {"requested",     "clean_exit",      "crashed",
                                                                "launch_failed", "config_rejected", "lost"};

struct LaunchExit {
  std::string slot;
  LaunchId launch;
  LaunchEnd reason = LaunchEnd::lost;
  std::optional<int> code;
  std::string detail;
  std::vector<std::string> last_lines;
  Time at;
};

// What a node says of itself in `hello` and `node_status`.
struct NodeStatus {
  std::string unavailable;        // Why it takes no launch.
  ByName<std::string> downloads;  // How far each build has come, in words, by its hash.
  bool operator==(const NodeStatus&) const = default;
};

struct NodeHello {
  NodeId id;
  std::string instance_id;
  std::string version;
  std::string location;
  std::string address;
  NodeStatus status;
  std::vector<SlotStatus> slots;
  std::vector<LaunchExit> exits;
};

Json to_json(const Role& role);
Json to_json(const Order& order);
Json to_json(const SlotStatus& slot);
Json to_json(const LaunchExit& exit);
Json to_json(const NodeStatus& status);
Json to_json(const NodeHello& hello);  // Without the parts that only Ankor's controller reads.
Json stop_when_idle(const LaunchId& id);

Role read_role(const Field& field);
LaunchId read_launch_id(const Field& frame);
Order read_order(const Field& frame);
SlotStatus read_slot_status(const Field& field);
LaunchExit read_launch_exit(const Field& field);
NodeStatus read_node_status(const Field& frame);
NodeHello read_node_hello(const Field& frame);

}  // namespace fleet::wire
