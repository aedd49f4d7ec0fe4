#pragma once

#include <set>

#include "config/config.h"
#include "config/pattern.h"
#include "game/side_command.h"

namespace fleet::game {

// Counts the players of a game whose console we do not speak: by a command's output, or by who joins and leaves in its
// log.
class PlayerCounter {
 public:
  static constexpr size_t kMaxNames = 10'000;

  using Report = std::function<void(std::optional<int64_t> players)>;  // Nothing is unknown, never 0.
  using Named = std::function<void(const std::string& name, bool has_joined)>;

  PlayerCounter(io::Loop& loop, process::ProcessTree& processes, const config::PlayerCount& settings, Report report,
                Named named)
      : settings_(settings),
        report_(std::move(report)),
        named_(std::move(named)),
        side_(loop, processes, SideCommand::Keeps::output),
        period_(loop) {}

  void start(process::Command command);  // The game's, since the operator's runs as the game does.
  void stop();
  void saw_line(std::string_view line);

 private:
  void run(const process::Command& command);
  void take(const Result<int64_t>& players);

  const config::PlayerCount& settings_;
  Report report_;
  Named named_;
  SideCommand side_;
  config::Pattern count_{settings_.pattern.empty() ? R"((\d+))" : settings_.pattern};
  config::Pattern joins_{settings_.join_pattern};
  config::Pattern leaves_{settings_.leave_pattern};
  std::set<std::string, std::less<>> names_;
  std::string problem_;
  Timer period_;
};

}  // namespace fleet::game
