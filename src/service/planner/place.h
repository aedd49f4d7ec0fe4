#pragma once

#include <algorithm>
#include <set>

#include "base/exit_status.h"
#include "wire/node.h"

// What a provider tells the planner: its places, and what it sees of each server.
namespace fleet::planner {

// What a place has, or what a server takes of it.
struct Resources {
  static constexpr int64_t kPlenty = int64_t{1} << 48;

  int64_t slots = 0;
  int64_t millicpus = 0;
  int64_t memory_mb = 0;

  static Resources of_server(const wire::Size& size) { return {1, size.millicpus, size.memory_mb}; }
  // A place that states no size is limited by its slots alone.
  static Resources of_place(int64_t slots, const std::optional<wire::Size>& size = {}) {
    return {slots, size ? size->millicpus : kPlenty, size ? size->memory_mb : kPlenty};
  }

  wire::Size size() const { return {millicpus, memory_mb}; }
  int64_t room_for(const Resources& each) const {  // In servers.
    const auto times = [](int64_t free, int64_t needed) { return needed == 0 ? kPlenty : free / needed; };
    return std::max<int64_t>(
        std::min({times(slots, each.slots), times(millicpus, each.millicpus), times(memory_mb, each.memory_mb)}), 0);
  }
  bool holds(const Resources& server) const { return room_for(server) > 0; }
  Resources at_most(const Resources& other) const {
    return {std::min(slots, other.slots), std::min(millicpus, other.millicpus), std::min(memory_mb, other.memory_mb)};
  }
  Resources operator+(const Resources& other) const {
    return {slots + other.slots, millicpus + other.millicpus, memory_mb + other.memory_mb};
  }
  Resources operator-(const Resources& other) const {
    return {slots - other.slots, millicpus - other.millicpus, memory_mb - other.memory_mb};
  }
  auto operator<=>(const Resources&) const = default;  // Only for use as a key.
};

// What a server asks of its place, beside room.
struct ServerKind {
  std::string_view provider;
  wire::Build::Kind build{};
  bool tolerates_spot = false;
  bool keeps_files = false;  // On its machine, since its match files have no target.

  auto operator<=>(const ServerKind&) const = default;
};

// Somewhere that launches can be sent.
struct Place {
  std::string provider;  // As a deployment's file names it.
  wire::NodeId id;       // As its launches name it.
  std::string name;      // For people.
  std::string noun;      // What an elastic one is called inside a sentence.
  std::string location;
  // An elastic place picks a machine for each server itself, and may add machines. Only it knows whether it has room,
  // so its resources limit only the launches that it does not show yet.
  bool is_elastic = false;
  Resources capacity;
  Resources used;             // FleetState keeps this.
  Millis start_timeout = 5s;  // A launch that it has not shown by then is withdrawn.
  Time cut_off_at;
  Time reached_at;  // When an elastic one last ceased to be cut off.
  bool draining = false;
  int64_t tier = 0;  // 0 for the studio's own, and one more for each group of rented machines. The lowest fills first.
  bool is_spot = false;
  std::string unavailable;               // Why it takes no launch, if it does not.
  std::vector<std::string> conditions;   // What else its deployments wait for.
  wire::ByName<std::string> downloads;   // How far each has come, by its build's hash.
  std::set<std::string> slow_downloads;  // Those of them that crawl.
  std::map<wire::Build::Kind, std::string> cannot_run;

  bool connected() const { return cut_off_at == kNever; }
  bool takes_launches() const { return connected() && !draining && unavailable.empty(); }
  std::string_view why_it_cannot_run(const ServerKind& kind) const;  // Empty if it can.
  bool can_run(const ServerKind& kind) const { return provider == kind.provider && why_it_cannot_run(kind).empty(); }
  // The servers of an unfit place may fail for no fault of theirs.
  bool is_unfit() const { return !is_elastic && !unavailable.empty(); }
  int64_t load() const { return used.slots; }
  Resources free() const { return capacity - used; }
  int64_t free_slots() const { return std::max<int64_t>(free().slots, 0); }
  std::string is_not_in(std::string_view other_location) const;  // Those words, with the setting to change.
  bool operator==(const Place&) const = default;
};

// What a provider sees of one launch.
struct Observation {
  enum class Phase : uint8_t {
    unseen,
    present,  // But it does not run: it is being prepared, or cleared away.
    running,  // From here on, its ready timeout counts.
    gone,
  };

  Phase phase = Phase::unseen;
  bool leaving = false;
  bool is_over = false;                 // It will serve no longer, and stays until it is withdrawn.
  bool has_failed_part = false;         // Something that runs beside its game has failed, and exit_reason says how.
  bool has_stale_token = false;         // An agent that starts now would be refused.
  bool is_drained = false;              // Its machine is.
  bool is_being_prepared = false;       // Its machine is fetching or setting up what it needs.
  std::optional<ExitStatus> game_exit;  // Only where its agent cannot see that for itself.
  Time since;                           // When it came into its phase, or its machine came back. FleetState keeps this.
  Time leaving_since = kNever;          // FleetState keeps this too, and the next.
  Time agent_due_since = kNever;        // When it came to have a silence_advice.
  Time cut_off_at = kNever;             // Its machine's.
  Time lacks_room_since = kNever;
  int64_t machine_tier = 0;
  int64_t machine_load = 0;  // In servers, with this one.
  std::string machine;       // Empty until it has one.
  std::string waiting_reason;
  std::string silence_advice;  // What to check if its agent does not dial. Empty until that should be running.
  std::string linger_advice;   // What may keep it once its agent has left. Empty if its provider will see to that.
  std::string exit_reason;
  std::vector<std::string> last_lines;

  bool is_shown() const { return phase == Phase::present || phase == Phase::running; }
};

}  // namespace fleet::planner
