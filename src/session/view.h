#pragma once

#include <memory>

#include "session/counters.h"
#include "wire/reports.h"

namespace fleet::session {

enum class GameState : uint8_t { scheduled, ready, allocated, shutdown };
inline constexpr std::array<std::string_view, 4> kGameStates = {"Scheduled", "Ready", "Allocated", "Shutdown"};

// What a game acts on. It must see each change of these; of anything else, the latest will do.
struct Stage {
  GameState state = GameState::scheduled;
  AllocationId session;  // The announced ones, or empty.
  AllocationId backfill;

  bool operator==(const Stage&) const = default;
};

// All that can change in a view. Comparing two is cheap, whatever the size of the contexts.
struct ViewKey {
  Stage stage;
  std::string address;
  wire::ByName<Counter> counters;
  uint64_t metadata_revision = 0;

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
};
using SharedView = std::shared_ptr<const View>;

}  // namespace fleet::session
