#pragma once

#include "base/field.h"
#include "wire/lifecycle.h"
#include "wire/lists.h"

namespace fleet::wire {

inline constexpr size_t kMaxSessions = 256;
inline constexpr size_t kMaxBackfills = 256;
inline constexpr size_t kMaxHolds = 1000;
inline constexpr Millis kJoinerTimeout = 60s;  // How long a backfill's seats wait for its players.
inline constexpr Seconds kLongestLoad = 600s;  // That a game may be given to load its match.
inline constexpr size_t kMaxMetaBytes = 2048;
inline constexpr size_t kMaxMetaKeyLength = 253;
inline constexpr size_t kMaxAnnotationBytes = 128 << 10;  // Under Agones's rules.
inline constexpr size_t kMaxAttributes = 8;
inline constexpr int64_t kMaxSessionSize = 1000;
inline constexpr size_t kMaxQueueLength = 50;
inline constexpr size_t kMaxPlayerIdLength = 200;

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;
using Claims = ByName<int64_t>;
using Meta = ByName<std::string>;
using Attributes = ByName<double>;

// An attribute that is a text, or a list of them.
struct Trait {
  std::vector<std::string> values;
  bool is_list = false;
  bool operator==(const Trait&) const = default;
};
using Traits = ByName<Trait>;

Claims read_claims(const Field& field);
Meta read_meta(const Field& field);
// Both kinds share one object.
Attributes read_attributes(const Field& field);
Traits read_traits(const Field& field);
Json to_json(const Attributes& attributes, const Traits& traits);

// The keys of a server's meta that the platform sets, and that matches and players are placed by.
inline bool is_platform_key(std::string_view key) { return key == "location" || key == "deployment"; }

struct CounterStatus {
  int64_t count = 0;
  int64_t capacity = 0;
  int64_t free = 0;
  bool operator==(const CounterStatus&) const = default;

  static void fields(auto& self, auto& field) {
    field("count", self.count)("capacity", self.capacity)("free", self.free);
  }
};

struct SessionStatus {
  AllocationId id;
  Claims claims;
  Time started_at;
  bool is_private = false;
  bool has_roster = false;  // Its context names its players, so no other may take a seat that was not offered.
  bool is_loading = false;  // Its game has yet to say that it has loaded it, so nobody may be sent there.
  bool operator==(const SessionStatus&) const = default;

  static void fields(auto& self, auto& field) {
    field("allocation_id", self.id)("claims", self.claims)("started_at", self.started_at);
    field.or_absent("private", self.is_private).or_absent("has_roster", self.has_roster);
    field.or_absent("loading", self.is_loading);
  }
};

struct BackfillStatus {
  AllocationId id;
  AllocationId session;
  int64_t seats = 0;
  Time started_at;
  std::string session_alias;
  bool operator==(const BackfillStatus&) const = default;

  static void fields(auto& self, auto& field) {
    field("allocation_id", self.id)("session_id", self.session)("seats", self.seats)("started_at", self.started_at);
    field.or_absent("session_alias", self.session_alias);
  }
};

struct HoldStatus {
  ReservationId id;
  int64_t seats = 0;
  Millis ttl{};
  std::string owner;  // The player whose token made it, or empty for a backend.
  bool operator==(const HoldStatus&) const = default;

  static void fields(auto& self, auto& field) {
    field("reservation_id", self.id)("seats", self.seats)("ttl_ms", self.ttl).or_absent("owner_player_id", self.owner);
  }
};

// Open seats in a running session, as they are offered.
struct Joinable {
  AllocationId session;
  std::string queue;
  int64_t open_seats = 0;
  std::optional<int64_t> session_size;
  Attributes attributes;
  Millis ttl{};
  std::string alias;  // A backend's own id for the session, which is echoed in place of ours.
  Traits traits;

  const std::string& public_id() const { return alias.empty() ? session.str() : alias; }
  bool operator==(const Joinable&) const = default;
};

// The body that the SDK route and Discovery's route share. It leaves `session` to the caller.
Joinable read_joinable_body(const Field& body);

struct JoinableStatus {
  Joinable record;  // Its seats as backfills have lowered them, and the time it has left.
  int64_t published_seats = 0;
  Millis age{};
  bool from_game = true;
  bool operator==(const JoinableStatus&) const = default;
};

// Since the agent started.
struct MatchTally {
  int64_t finished = 0;
  int64_t crashed = 0;

  bool exceeds(const MatchTally& other) const { return finished > other.finished || crashed > other.crashed; }
  bool operator==(const MatchTally&) const = default;
  static void fields(auto& self, auto& field) { field("finished", self.finished)("crashed", self.crashed); }
};

// All that an agent knows of its server, without contexts or player ids.
struct Status {
  Lifecycle lifecycle;
  std::string detail;  // For people: why it is draining, and what else an operator should know.
  bool in_use = false;
  bool last_resort = false;  // Its matches have been crashing, so any other server should go first.
  bool leaving = false;      // Its agent exits, once it is not in use or sooner.
  bool ending = false;       // Its agent is a sidecar, and has no more use for the pod.
  bool finishing = false;    // Its game is over for good, and its agent stays to deliver files or results.
  bool started = false;      // Its agent runs the game once, and has started it.
  MatchTally matches;
  Meta meta;
  bool has_private_labels = false;   // As on Agones: of its meta, only the platform's keys are for players.
  bool is_closed = false;            // It refuses every hold.
  bool has_player_sessions = false;  // Its game admits each player by an id, which a grant must bring.
  ByName<CounterStatus> counters;
  Lists lists;
  std::vector<SessionStatus> sessions;
  std::vector<BackfillStatus> backfills;
  std::vector<HoldStatus> holds;
  std::optional<JoinableStatus> joinable;
  std::string config_error;

  bool operator==(const Status&) const = default;
};

Json to_json(const Joinable& record);
Json to_json(const Status& status);
Joinable read_joinable(const Field& field);
Status read_status(const Field& field);

}  // namespace fleet::wire
