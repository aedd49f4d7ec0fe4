#pragma once

#include "base/debouncer.h"
#include "discovery/log_feed.h"
#include "io/loop.h"
#include "node/agents/log_tail.h"
#include "node/core/node_link.h"

namespace fleet::node {

// Sends the logs of the node, its last update and its servers to a controller that watches them. A file is read only
// while it is watched.
class Logs {
 public:
  static constexpr size_t kKeptOwnLines = 500;
  static constexpr size_t kMaxLeases = 256;
  static constexpr Millis kReadPeriod = 250ms;

  using FindUpdateLog = std::function<std::optional<LogSource>()>;

  Logs(io::Loop& loop, NodeLink& link, std::string state_dir, FindUpdateLog update_log);
  ~Logs();

  void watch(const Json& frame);
  void replay_watched();  // On a new socket.
  void sources_changed();

 private:
  struct Followed {
    Followed(Logs& logs, const LogSource& source);
    discovery::LogFeed feed;
    LogTail tail;
  };

  // A controller's watch on one source, which need not exist yet.
  struct Lease {
    Time until;
    std::optional<Followed> followed;
  };

  struct LineCount {
    Time modified_at;
    size_t lines = 0;
  };

  discovery::LogFeed::Book book();
  void find_sources();
  discovery::LogFeed* feed_of(const std::string& key, Lease& lease);
  void read(Followed& followed);
  void follow_leases();
  void send_index();

  io::Loop& loop_;
  NodeLink& link_;
  const std::string state_dir_;
  const FindUpdateLog update_log_;
  discovery::LogFeed own_;
  std::vector<LogSource> sources_;  // In the index's order.
  wire::ByName<Lease> leases_;
  wire::ByName<LineCount> line_counts_;  // By their folders.
  Timer finding_{loop_};
  Timer reading_{loop_};
  Debouncer indexing_{loop_, [this] { send_index(); }};
};

}  // namespace fleet::node
