#pragma once

#include <set>
#include "wire/game_launch.h"
#include "wire/server_template.h"

// Ankor's agent socket, which a node speaks. What its frames have no place for travels under the key `fleet`.
namespace fleet::wire {

inline constexpr std::string_view kNodeSocketPath = "/ws/agent";
inline constexpr std::string_view kNodeEventsPath = "/api/node/events";
inline constexpr std::string_view kNodeProtocolHeader = "Ankor-Protocol";
inline constexpr std::string_view kNodeProtocolVersion = "0.10";
inline constexpr std::string_view kExitsKept = "exits_kept";
inline constexpr size_t kMaxSlots = 512;
inline constexpr size_t kMaxAnkorSlots = 64;  // What other controllers take.
inline constexpr size_t kMaxFinishers = kMaxSlots + 128;
inline constexpr size_t kMaxLastLines = 20;
inline constexpr Seconds kLongestDeadline = 30 * 24h;
inline constexpr size_t kMaxPostBytes = 2 << 20;  // Of events.
inline constexpr size_t kMaxPostedEvents = 128;
inline constexpr int64_t kLastEventNumber = int64_t{1} << 53;

using LaunchId = Id<struct LaunchTag>;  // Ankor's `allocation_id`, which names one run of one server.
using NodeId = Id<struct NodeTag>;

bool is_uuid(std::string_view text);
bool is_slot_id(std::string_view text);
bool is_demo_name(std::string_view text);
bool is_image_name(std::string_view text);
bool speaks(std::string_view header, std::string_view version);  // Any minor of the same major will do.
std::string as_detail(std::string_view text);                    // Within the protocol's bound on a text.

// What a launch is to Discovery. Its node or its pod keeps this too, so that a store which lacks it can take it in.
struct Role {
  ServerId server;
  std::string deployment;
  int64_t revision = 0;
  Time revision_made_at;  // Tells its revision from one that another store has given the same number.
  Time launched_at;
  std::string token_hash;  // Of its agent's token.
  Size size;               // What it takes of its node.

  bool operator==(const Role&) const = default;
};

// A launch that has ended, and whose agent has yet to deliver its match files or results.
struct Finisher {
  Role role;
  Time since;
  std::string slot;     // While its files are still in the game's folder there.
  std::string problem;  // Why its agent is not running, if it is not.

  bool operator==(const Finisher&) const = default;
};

// The request `start_server`: for a server of a deployment, or with a `launch` for the node's own game.
struct StartRequest {
  LaunchId id;
  Role role;
  ServerTemplate server_template;
  std::string token;  // For the agent.
  std::optional<GameLaunch> launch;
};

// The body of an event post: frames of consecutive numbers.
struct EventPost {
  LaunchId launch;
  int64_t first = 0;
  Json::Array events;  // Those that are objects stay as they were written.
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
  std::string match_id;
  bool plugin_online = false;
  bool has_proven_token = false;
  std::string steam_id;

  bool holds_run() const { return state != SlotState::idle && role.deployment.empty(); }  // Of the node's own game.
};

enum class LaunchEnd : uint8_t {
  requested,
  clean_exit,
  idle_empty,
  crashed,
  launch_failed,
  config_rejected,
  lost,
  start_timeout,
  quit_timeout,
  slot_removed
};
inline constexpr std::array<std::string_view, 10> kLaunchEnds = {
    "requested",       "clean_exit", "idle_empty",    "crashed",      "launch_failed",
    "config_rejected", "lost",       "start_timeout", "quit_timeout", "slot_removed"};

struct LaunchExit {
  std::string slot;
  LaunchId launch;
  LaunchEnd reason = LaunchEnd::lost;
  std::optional<int> code;
  std::string detail;
  std::vector<std::string> last_lines;
  Time at;
};

// How a node keeps its servers apart: not at all, with a user for each, or with a user and a systemd unit.
enum class Isolation : uint8_t { none, users, units };
inline constexpr std::array<std::string_view, 3> kIsolations = {"none", "users", "units"};

// What a node says of itself in `hello` and `node_status`.
struct NodeStatus {
  std::string unavailable;          // Why it takes no launch.
  ByName<std::string> downloads;    // How far each build has come, in words, by its hash.
  std::string code = "disk_space";  // These two go with `unavailable`.
  std::string operation;
  std::set<std::string> slow_downloads;  // Those of `downloads` that crawl.
  std::vector<Finisher> finishers;
  int64_t unsent = 0;         // Demos and events of its own game.
  std::optional<Size> offer;  // For all its servers together. Release 0.1.0 states none.
  Isolation isolation = Isolation::none;
  std::map<Build::Kind, std::string> cannot_run;  // Why not, for each such kind of build.

  bool is_spot = false;        // It watches for its cloud's notice.
  Time reclaimed_at = kNever;  // By such a notice.
  std::string spot_problem;    // Why it would miss one.

  bool has_delivered_all() const { return finishers.empty() && unsent == 0; }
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
  std::vector<SlotStatus> former_slots;  // That are no longer in its config, and still hold a server.
  std::vector<LaunchExit> exits;
  // From its state folder. Release 0.1.0 has none of them.
  std::string identity;  // What it is known by, whatever its id.
  NodeId last_id;        // Under which it was last welcomed.
  std::string store_id;  // Of the Discovery that did so.
};

Json to_json(const Role& role);
Json to_json(const StartRequest& start_request);
Json to_json(const SlotStatus& slot);
Json to_json(const LaunchExit& exit);
Json to_json(const NodeStatus& status);
Json to_json(const NodeHello& hello);  // Without the parts that only Ankor's controller reads.
Json stop_when_idle(const LaunchId& id);
// For the request `set_deadline`, and under `fleet` in a welcome. It is relative, since the two clocks may differ.
Json deadline_fields(Time deadline, Time now);
Time read_deadline(const Field& fields, Time now);

Role read_role(const Field& field);
std::string read_uuid(const Field& field);
std::string read_slot_id(const Field& field);
LaunchId read_launch_id(const Field& frame);
StartRequest read_start_request(const Field& frame);
SlotStatus read_slot_status(const Field& field);
LaunchExit read_launch_exit(const Field& field);
NodeStatus read_node_status(const Field& frame);
NodeHello read_node_hello(const Field& frame);
Result<EventPost> read_event_post(std::string_view body);

}  // namespace fleet::wire
