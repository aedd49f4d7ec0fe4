#pragma once

#include <deque>

#include "artifacts/spool.h"
#include "wire/node.h"

namespace fleet::node::ankor {

// Events on disk. Each launch's are a run of the spool's files, each of which is named for its first event and holds
// no more than one post: a line for each event, and a line "#N" once the controller has all those below N. The last
// file stays for as long as the launch, since it says which event comes next.
class EventLog {
 public:
  static constexpr uint64_t kMaxBytes = uint64_t{1} << 30;

  struct Stream {
    std::deque<std::string> files;
    int64_t receipted = 0;  // The first event that the controller has not confirmed.
    int64_t stored = 0;     // The first event that is not on disk.
    Time written_at;

    int64_t pending() const { return stored - receipted; }
  };

  struct Batch {
    std::string frames;  // With commas between.
    int64_t end = 0;
  };

  static Result<EventLog> open(const std::string& path);

  // Skips events that are stored already.
  Result<> append(const wire::LaunchId& id, int64_t first, std::span<const std::string> events);
  Result<Batch> oldest(const wire::LaunchId& id) const;
  void receipt(const wire::LaunchId& id, int64_t end);
  void remove(const wire::LaunchId& id);

  const std::map<wire::LaunchId, Stream>& streams() const { return streams_; }

 private:
  explicit EventLog(artifacts::Spool spool) : spool_(std::move(spool)) {}

  Result<> load(Stream& stream);
  int64_t first_in(const std::string& file) const;
  Result<> add_file(const wire::LaunchId& id, Stream& stream);

  artifacts::Spool spool_;
  std::map<wire::LaunchId, Stream> streams_;
};

}  // namespace fleet::node::ankor
