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
  const auto joiner = joins_.first_group(plain);
  const auto found = joiner ? joiner : leaves_.first_group(plain);
  if (!found) return;
  const std::string name(found->substr(0, kMaxNameBytes));
  const bool is_news = joiner ? names_.size() < kMaxNames && names_.insert(name).second : names_.erase(name) > 0;
  if (!is_news) return;
  named_(name, joiner.has_value());
  report_(std::ssize(names_));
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
