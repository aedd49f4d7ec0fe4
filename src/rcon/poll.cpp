#include "rcon/poll.h"

#include "io/log.h"

namespace fleet::rcon {

Poll::Poll(Scheduler& scheduler, Client& client, const config::Rcon& settings, Report report)
    : scheduler_(scheduler), client_(client), settings_(settings), report_(std::move(report)) {
  timer_.after(std::min(settings_.interval, kEagerPeriod / 4), [this] { ask(); });
}

void Poll::ask() {
  client_.ask(settings_.command,
              [this, alive = std::weak_ptr(alive_), asked_at = scheduler_.now()](const Result<std::string>& answer) {
                if (!alive.expired()) take(answer, asked_at);
              });
}

void Poll::take(const Result<std::string>& answer, Time asked_at) {
  has_answered_ = has_answered_ || answer;
  timer_.at(asked_at + (has_answered_ ? settings_.interval : std::min(settings_.interval, kEagerPeriod)),
            [this] { ask(); });

  const std::optional<int64_t> players = answer ? count_.read(*answer) : std::nullopt;
  const std::string problem = players  ? ""
                              : answer ? "the console's answer does not fit the patterns"
                                       : answer.error().message;
  if (problem != problem_) {
    problem_ = problem;
    log::write(has_answered_ && !players ? Level::warn : Level::info,
               players ? "the console answers"
                       : cat("no player count: ", problem, answer ? ": " + answer->substr(0, 200) : ""));
  }
  if (!players && asked_at < miss_counts_from_) return;  // The eager polls in between are no misses.
  miss_counts_from_ = asked_at + settings_.interval;
  report_(players);
}

}  // namespace fleet::rcon
