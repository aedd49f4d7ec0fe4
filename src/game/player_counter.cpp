#include "game/player_counter.h"

#include "base/text.h"
#include "io/log.h"

namespace fleet::game {

void PlayerCounter::start(process::Command command) {
  if (settings_.reads_log()) {
    // The count is reported repeatedly, since a match is known to be empty only as of the last report.
    period_.every(std::min<Millis>(settings_.interval, 2s), [this] { report_(std::ssize(names_)); });
    return report_(0);
  }
  command.arguments = settings_.command;
  period_.every(settings_.interval, [this, command] { run(command); });
  run(command);
}

void PlayerCounter::stop() {
  period_.cancel();
  side_.kill();
  names_.clear();
}

void PlayerCounter::saw_line(std::string_view line) {
  constexpr size_t kMaxNameBytes = 200;
  if (!settings_.reads_log() || !period_.armed()) return;
  const std::string plain = printable(line);
  const size_t before = names_.size();
  if (const auto name = joins_.first_group(plain)) {
    if (before < kMaxNames) names_.emplace(name->substr(0, kMaxNameBytes));
  } else if (const auto gone = leaves_.first_group(plain)) {
    names_.erase(std::string(gone->substr(0, kMaxNameBytes)));
  }
  if (names_.size() != before) report_(std::ssize(names_));
}

void PlayerCounter::run(const process::Command& command) {
  if (side_.kill()) take(Error{"it did not finish within intervalMs"});
  const Result<> started = side_.run(command, [this](const ExitStatus& status, const std::string& output) {
    const int64_t players = parse_integer(count_.first_group(output).value_or("")).value_or(-1);
    if (status.code != 0) return take(Error{cat("it exited with status ", status.code)});
    take(players >= 0 && players <= config::kMaxCapacity ? Result<int64_t>(players) : Error{"its output has no count"});
  });
  if (!started) take(started.error());
}

void PlayerCounter::take(const Result<int64_t>& players) {
  const std::string problem = players ? "" : players.error().message;
  if (problem != problem_) {
    problem_ = problem;
    if (players) {
      log::info("playerCount.command answers");
    } else {
      log::warn("playerCount.command: ", problem);
    }
  }
  report_(players ? std::optional(*players) : std::nullopt);
}

}  // namespace fleet::game
