#pragma once

#include "base/text.h"
#include "session/counters.h"
#include "session/lists.h"
#include "session/retirement_notice.h"
#include "session/tracked_players.h"
#include "wire/reports.h"

namespace fleet::session {

enum class GameState : uint8_t { scheduled, ready, reserved, allocated, shutdown };
inline constexpr std::array<std::string_view, 5> kGameStates = {"Scheduled", "Ready", "Reserved", "Allocated",
                                                                "Shutdown"};

// What a game acts on. It must see each change of these; of anything else, the latest will do.
struct Stage {
  GameState state = GameState::scheduled;
  AllocationId session;  // The announced ones, or empty.
  AllocationId backfill;
  Time allocated_at;  // These two are Agones's, and 0 when they do not apply.
  Time ending_since;
  Time stop_asked_by;  // When the game is signalled, if it is asked to stop first. Otherwise 0.

  bool operator==(const Stage&) const = default;
};

// All that can change in a view. Comparing two is cheap, whatever the size of the contexts.
struct ViewKey {
  Stage stage;
  std::string address;
  config::Profile profile = config::Profile::pingcore;
  wire::ByName<Counter> counters;
  SharedLists lists;
  std::optional<TrackedPlayers> players;  // With a capacity.
  uint64_t metadata_revision = 0;
  std::optional<RetirementNotice> retirement;

  bool operator==(const ViewKey&) const = default;
};

// What is expected of a game whose health is judged by its pings.
struct PingRule {
  Seconds period;
  int64_t failures;
};

// The GameServer object at one moment, for each transport to write in its own way.
struct View : ViewKey {
  uint64_t version = 0;
  wire::Identity identity;
  std::string uid;
  Time created_at;
  std::optional<PingRule> pings;
  wire::Meta labels;
  wire::Meta annotations;
  // Each view of a match shares its context, which may be large.
  std::shared_ptr<const RawJson> session_context;
  std::shared_ptr<const RawJson> backfill_context;

  bool is_agones() const { return profile == config::Profile::agones; }

  // With those that announce a session and a backfill.
  wire::Meta all_annotations() const {
    wire::Meta all = annotations;
    const auto announce = [&](std::string_view kind, const AllocationId& id, const RawJson* context) {
      if (context == nullptr) return;
      all[cat("pingcore.io/", kind, "-id")] = id.str();
      all[cat("pingcore.io/", kind, "-context")] = context->text.empty() ? "{}" : context->text;
    };
    announce("allocation", stage.session, session_context.get());
    announce("backfill", stage.backfill, backfill_context.get());
    return all;
  }
};
using SharedView = std::shared_ptr<const View>;

// Counters and lists as protobuf's JSON has them, with numbers in strings.
inline Json proto_json(const Counter& one) { return {{"count", cat(one.count)}, {"capacity", cat(one.capacity)}}; }
inline Json proto_json(const wire::List& list) { return {{"capacity", cat(list.capacity)}, {"values", list.values}}; }

template <typename T>
Json proto_json(const wire::ByName<T>& by_name) {
  Json all = Json::object();
  for (const auto& [name, one] : by_name) all.add(name, proto_json(one));
  return all;
}

}  // namespace fleet::session
