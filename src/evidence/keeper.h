#pragma once

#include "config/config.h"
#include "evidence/core_search.h"
#include "evidence/courier.h"
#include "evidence/log_ring.h"
#include "io/worker.h"

namespace fleet::evidence {

// Follows a server's matches, and keeps the log and the core of those that end as the config says. Call it from the
// main loop. Its thread starts with its first work, which a match that prints little and ends well never gives it.
class Keeper {
 public:
  static constexpr size_t kLinesToWrite = 1000;  // At once. Its host must remember as many.
  static constexpr uint64_t kMaxUnwrittenBytes = 32 << 20;

  struct Setup {
    config::Keep keep;
    bool starts_game = true;
    Courier::Setup courier;
  };

  using VisitLine = std::function<void(std::string_view line, Time at)>;
  struct Host {
    std::function<void(size_t count, const VisitLine& visit)> visit_last_lines;
    std::function<void(const AllocationId& match, const wire::MatchFile& file)> filed;
  };

  Keeper(io::Loop& main, Setup setup, Host host);
  ~Keeper();

  void game_started(const std::vector<pid_t>& processes);
  void saw(const std::vector<pid_t>& processes);
  void line_added();
  void follow(const std::vector<const wire::MatchReport*>& news, bool is_wanted);

  bool is_match_running() const { return is_match_running_; }

  // Once none of its processes is left. It calls back when the game's folder may be wiped.
  void game_stopped(Task done);
  // Calls back once all is spooled, and then sent or the deadline has come.
  void finish(Time deadline, Millis patience, Task finished);
  void give_up();  // Brings that deadline forward to now.

 private:
  // All that belongs to the worker.
  struct Desk {
    Desk(Keeper& keeper, io::Loop& loop);

    LogRing log;
    Courier courier;
  };

  struct Crash {
    Matches matches;      // That are to have its core.
    Time since = kNever;  // By the wall clock, when the first of them began. An earlier core is some other crash's.
  };

  void work(std::function<void(Desk&)> task);
  bool keeps_logs() const { return setup_.starts_game && setup_.keep.log != config::KeepLog::never; }
  void write_lines();
  void keep_log(const Matches& matches, uint64_t from);
  void keep_core(Courier& courier, const CoreSearch& search, const Crash& crash) const;
  void when_spooled(Task task);
  void check_finished();

  io::Loop& main_;
  const Setup setup_;
  const Host host_;
  std::map<AllocationId, uint64_t> running_;  // Where each one's log begins.
  std::atomic<bool> is_match_running_ = false;
  size_t new_lines_ = 0;
  size_t lost_lines_ = 0;
  uint64_t log_end_ = 0;
  std::atomic<uint64_t> unwritten_bytes_ = 0;
  std::optional<CoreSearch> cores_;
  Crash crash_;
  Task finished_;
  Timer deadline_;

  std::optional<io::Worker> worker_;
  std::optional<Desk> desk_;
};

}  // namespace fleet::evidence
