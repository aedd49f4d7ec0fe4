#pragma once

#include "discovery/log_feed.h"
#include "node/builds/bin.h"
#include "node/core/state.h"
#include "node/log_tail.h"

namespace fleet::node {

// The node's own log and its servers', for a controller that holds a lease. A server's is read only while one does.
class Logs {
 public:
  static constexpr size_t kKeptEnded = 10;
  static constexpr Millis kReadPeriod = 250ms;

  Logs(io::Loop& loop, discovery::Dialler& link, Bin& bin, const State& state, std::string state_dir);
  ~Logs();

  void watch(const Json& frame);
  void end_leases();
  void launches_changed();

 private:
  struct Followed {
    Followed(io::Loop& loop, discovery::Dialler& link, Json source, process::LaunchFolder folder);
    discovery::LogFeed feed;
    LogTail tail;
  };

  std::optional<process::LaunchFolder> find(const std::string& id) const;
  void read_followed();
  void send_index();

  io::Loop& loop_;
  discovery::Dialler& link_;
  Bin& bin_;
  const State& state_;
  const std::string state_dir_;
  discovery::LogFeed own_;
  std::vector<std::string> running_;  // These two name folders in launches/.
  std::vector<std::string> ended_;    // Oldest first.
  std::map<std::string, Followed> followed_;
  Time watched_until_;
  Timer reading_;
  Timer indexing_;
};

}  // namespace fleet::node
