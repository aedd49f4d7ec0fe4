#pragma once

#include "rcon/client.h"
#include "rcon/player_count.h"

namespace fleet::rcon {

// Asks the console for the number of players, for as long as it lives.
class Poll {
 public:
  static constexpr Millis kEagerPeriod = 1s;  // Until the first answer, so that a game reads ready soon after it is.

  using Report = std::function<void(std::optional<int64_t> players)>;  // Nothing is unknown, never 0.

  Poll(Scheduler& scheduler, Client& client, const config::Rcon& settings, Report report);

 private:
  void ask();
  void take(const Result<std::string>& answer, Time asked_at);

  Scheduler& scheduler_;
  Client& client_;
  config::Rcon settings_;
  Report report_;
  PlayerCount count_{settings_};
  Timer timer_{scheduler_};
  Time miss_counts_from_;
  bool has_answered_ = false;
  std::string problem_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace fleet::rcon
