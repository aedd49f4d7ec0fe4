#pragma once

#include <variant>

#include "base/exit_status.h"
#include "wire/player_sessions.h"
#include "wire/selector.h"

// What Discovery asks of an agent, and the agent's replies.
namespace fleet::wire {

inline constexpr size_t kMaxMatchContextBytes = 256 << 10;
inline constexpr size_t kMaxPostedContextBytes = 8192;
inline constexpr int64_t kMaxHoldSeats = 100;

// In the reply to a grant whose match has yet to be loaded. A status tells when it has been.
inline constexpr std::string_view kLoading = "loading";

struct Allocate {
  AllocationId id;
  Claims claims;
  RawJson context;
  bool is_private = false;
  PlayerSessions player_sessions;
};

struct Backfill {
  AllocationId id;
  AllocationId session;
  int64_t seats = 0;
  RawJson context;
  PlayerSessions player_sessions;
};

// Agones's allocation. Its reply is a receipt: the server's metadata, counters and lists after the actions.
struct Select {
  AllocationId id;
  AllocationId joins;  // The session that must still run. Without one, none may, and `id` starts one.
  Selector selector;
  Actions actions;
};

// For a `select` whose reply was lost. If it has not been granted by now, it never will be.
struct GetReceipt {
  AllocationId id;
};

struct EndSession {
  AllocationId id;
};

// The frame `reserve`.
struct HoldSeats {
  ReservationId id;
  int64_t seats = 1;
  std::optional<std::vector<std::string>> player_ids;
  RawJson context;
  Millis ttl = 60s;
  std::string owner_kind = "backend";
  std::string owner_player_id;
  bool is_quick_join = false;  // No backend chose this server, so a private match has no place for it.
  PlayerSessions player_sessions;
};

struct Release {
  ReservationId id;
  std::string owner_player_id;  // If it is given, only that player's hold is released.
};

struct SetJoinable {
  std::optional<Joinable> record;
};

struct SetConfig {
  Json agent_config;
};

struct Retire {
  bool retiring = true;
  bool exit = false;  // The agent leaves once its server is not in use.
};

// Why a server is wanted gone, as its game is told.
enum class LeaveReason : uint8_t { stopped, replaced, drained, retired };
inline constexpr std::array<std::string_view, 4> kLeaveReasons = {"stopped", "replaced", "drained", "retired"};

// From the planner. Unlike a retirement it is the agent that remembers it, and it cannot be taken back.
struct Leave {
  bool only_if_idle = false;  // Otherwise a server that is in use takes nothing new, and leaves when it has finished.
  LeaveReason reason = LeaveReason::stopped;
};

// To a sidecar, which cannot see that for itself.
struct GameExited {
  ExitStatus status;
  std::vector<std::string> last_lines;
};

struct Recycle {
  bool only_if_idle = false;
};

struct ConsoleCommand {
  std::string command;
};

struct GetStatus {};

struct DeleteArtifact {
  std::string id;
};

using Request = std::variant<Allocate, Backfill, EndSession, HoldSeats, Release, SetJoinable, SetConfig, Retire,
                             Recycle, ConsoleCommand, GetStatus, DeleteArtifact, Select, GetReceipt, Leave, GameExited>;

// The reply's data, or the refusal with its code.
using Reply = Result<Json>;

// The frame, but for its `id`.
Json to_json(const Request& request);
// Fails with `unsupported_request` or `invalid_request`.
Result<Request> read_request(const Json& frame);

Json reply_frame(const Json& id, std::string_view request_type, const Reply& reply);
Reply read_reply(const Json& frame);

Retire read_retire(const Json& frame);  // Of `retire` or `welcome`.

// One line of text, so that it is one command.
std::string read_console_command(const Field& field);

}  // namespace fleet::wire
