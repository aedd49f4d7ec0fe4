#pragma once

#include "base/level.h"
#include "discovery/dialler.h"
#include "wire/reports.h"

namespace fleet::discovery {

// One source's latest lines, and their way to Discovery while someone holds a lease.
class LogFeed {
 public:
  static constexpr size_t kKeptLines = 2000;
  static constexpr size_t kMaxLineCharacters = 2000;
  static constexpr size_t kMaxQueuedReplays = 16;
  // Together these cap a flood at 320 KB/s, so that it cannot fill the way to Discovery.
  static constexpr size_t kBatchBytes = 32 << 10;
  static constexpr Millis kBatchGap = 100ms;

  // For feeds that share a budget: books a frame of that size, and answers how long it must wait for its turn.
  using Book = std::function<Millis(size_t bytes)>;

  LogFeed(Scheduler& scheduler, Dialler& link, Json source, Book book = nullptr, size_t most_lines = kKeptLines)
      : scheduler_(scheduler),
        link_(link),
        source_(std::move(source)),
        book_(std::move(book)),
        most_lines_(most_lines) {}

  void add(std::string_view line, Time at, std::optional<Level> level = std::nullopt);
  void watch(const std::string& replay_id);
  void end_lease();

  std::vector<std::string> last_lines(size_t count, size_t most_bytes) const;  // Of JSON.
  void visit_last(size_t count, const std::function<void(std::string_view line, Time at)>& visit) const;
  size_t kept_lines() const { return lines_.size(); }
  std::optional<Time> last_line_at() const;

 private:
  struct Line {
    Time at;
    std::optional<Level> level;
    std::string text;  // As it came: few lines are ever read, so they are cleaned only then.
  };
  struct Replay {
    std::string id;
    uint64_t next;
    bool begun = false;
  };

  uint64_t oldest() const { return added_ - lines_.size(); }
  Json take_lines(uint64_t& next, uint64_t end) const;
  void send_soon(Millis delay);
  void send_batch();

  Scheduler& scheduler_;
  Dialler& link_;
  Json source_;
  Book book_;
  size_t most_lines_;
  std::vector<Line> lines_;  // A ring: line N is at N % most_lines_.
  uint64_t added_ = 0;

  bool has_just_replayed_ = false;
  Time lease_ends_at_;
  uint64_t next_live_ = 0;  // Stands still during replays, which end here: a watcher misses and repeats nothing.
  std::vector<Replay> replays_;
  Timer timer_{scheduler_};
};

}  // namespace fleet::discovery
