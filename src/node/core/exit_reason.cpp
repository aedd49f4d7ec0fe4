// Why a launch has ended, from what is known of its agent's end.

#include <algorithm>

#include "node/core/slots.h"

namespace fleet::node {

using wire::LaunchEnd;

namespace {

// Reads the exit statuses that fleet-agent documents.
LaunchEnd end_of_server(const SlotOccupant& occupant, const ExitStatus& status) {
  switch (status.code) {
    case 0: return occupant.stop == Stop::unasked ? LaunchEnd::clean_exit : LaunchEnd::requested;
    case 2: return LaunchEnd::config_rejected;
    case 126:
    case 127: return LaunchEnd::launch_failed;
    default: return LaunchEnd::crashed;
  }
}

LaunchEnd end_of_run(const Machine::AgentExit& ending) {
  // An agent that recorded no end of its game was either killed, or never started the game.
  if (ending.game_reason.empty()) {
    return ending.status->signal.empty() && ending.status->is_known ? LaunchEnd::launch_failed : LaunchEnd::crashed;
  }
  if (ending.game_reason == "requested") return LaunchEnd::clean_exit;  // By the game itself, or by hand.
  const auto* same = std::ranges::find(wire::kLaunchEnds, ending.game_reason);
  return same == wire::kLaunchEnds.end() ? LaunchEnd::crashed
                                         : static_cast<LaunchEnd>(same - wire::kLaunchEnds.begin());
}

}  // namespace

std::string Machine::AgentExit::complaint() const {
  constexpr std::string_view kMark = " error: ";
  const auto last = std::find_if(last_lines.rbegin(), last_lines.rend(),
                                 [&](const std::string& line) { return line.find(kMark) != std::string::npos; });
  if (last != last_lines.rend()) return last->substr(last->find(kMark) + kMark.size());
  return last_lines.empty() ? "" : last_lines.back();
}

wire::LaunchExit exit_of(const SlotOccupant& occupant, const Machine::AgentExit& ending) {
  wire::LaunchExit exit{.code = ending.game_code, .last_lines = ending.last_lines};
  if (ending.status && ending.status->is_known && ending.game_reason.empty()) exit.code = ending.status->code;
  if (occupant.stop == Stop::now) {
    exit.reason = occupant.verdict;
    exit.detail = occupant.detail;
    return exit;
  }
  if (!ending.status && (!occupant.run || ending.game_reason.empty())) return exit;
  exit.reason = occupant.run ? end_of_run(ending) : end_of_server(occupant, *ending.status);
  if (exit.reason == LaunchEnd::launch_failed || exit.reason == LaunchEnd::config_rejected) {
    exit.detail = ending.complaint();
  }
  return exit;
}

}  // namespace fleet::node
