#pragma once

#include "config/config.h"
#include "config/pattern.h"
#include "game/side_command.h"

namespace fleet::game {

// The health checks that look at the game from outside: port, log and exec. The others report by themselves.
class Probe {
 public:
  static constexpr Millis kEagerPeriod = 250ms;  // For the port, until it is first seen.

  Probe(io::Loop& loop, process::ProcessTree& processes, const config::Health& settings,
        std::function<bool()> game_has_port, std::function<void(bool passed)> report);

  void start(process::Command command);  // The game's, since an exec check runs as the game does.
  void stop();
  void saw_line(std::string_view line);

 private:
  void run(const process::Command& command);

  SideCommand side_;
  const config::Health& settings_;
  std::function<bool()> game_has_port_;
  std::function<void(bool)> report_;
  std::optional<config::Pattern> log_pattern_;
  bool awaits_line_ = false;

  Timer period_;
  Timer eager_;
};

}  // namespace fleet::game
