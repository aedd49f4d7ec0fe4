#pragma once

#include <variant>

#include "base/level.h"
#include "session/view.h"
#include "wire/reports.h"
#include "wire/requests.h"

// What the core wants done. Whoever owns it carries these out, in order.
namespace fleet::session {

struct ViewChanged {
  SharedView view;
};

struct StatusChanged {
  bool urgent;  // Otherwise only counters or labels moved, and the report may be paced.
};

struct SessionStarted {
  wire::Allocate session;
};

// Run the stop ladder, calling exited() and then stopped().
struct StopGame {
  Time kill_by = kNever;  // The steps are shortened, if they would take longer.
  Time asked_by;          // Unless it is 0, the game's SDK asks it to stop, and it is not signalled until then.
};

struct Prepare {};  // Spool match files and run the recycle policy, then call prepared().
struct Launch {};   // Start the game, then call launched().

struct HurryStop {};      // Skip to the ladder's next step.
struct AnnounceDrain {};  // Call drain_announced() once Discovery has the status.
struct CloseEndpoint {};

struct Finish {
  int exit_status;
};

using Effect = std::variant<ViewChanged, StatusChanged, LogEntry, wire::Exit, Prepare, Launch, StopGame, HurryStop,
                            AnnounceDrain, CloseEndpoint, Finish, SessionStarted, RetirementNotice>;
using Effects = std::vector<Effect>;

}  // namespace fleet::session
