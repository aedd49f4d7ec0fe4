#pragma once

#include <set>

#include "artifacts/spool.h"
#include "node/core/state.h"

namespace fleet::node::ankor {

// The demos on a node's disk. A game records into a folder of its launch's, from which each moves to a spool once it
// has a NAME.dem.ready beside it or its game has gone.
class DemoStore {
 public:
  static constexpr size_t kMaxDemos = 10'000;   // More stay where they were recorded.
  static constexpr size_t kMaxRecordings = 64;  // That are listed for one launch.
  static constexpr Millis kGrowthPeriod = 10s;  // Between reports that only say that a recording has grown.

  struct Demo {
    std::string slot;
    std::string name;
    std::string launch;
    std::string match;
    uint64_t size = 0;
    Time modified_at;
    std::string spooled_as;  // Empty while it is being recorded.
    std::string error;       // Of its last upload.

    std::string key() const { return slot + "/" + name; }
  };

  struct Events {
    std::function<void(const Demo&)> changed;
    std::function<void(const Demo&, std::string_view reason)> removed;
    std::function<void(const std::string& folder)> emptied;
  };

  static std::string folder_for(const std::string& state_dir, const SlotOccupant& occupant);

  // Launches that are not among `live` have ended.
  DemoStore(artifacts::Spool spool, const std::string& state_dir, const std::set<wire::LaunchId>& live, Events events);

  void ended(const wire::LaunchId& id) { ended_.insert(id.str()); }
  bool look();  // True while there is a folder to look at again.
  void remove(const std::string& key, std::string_view reason);

  Demo* find(const std::string& key);
  const wire::ByName<std::string>& finished() const { return finished_; }  // Their keys, oldest first.
  const artifacts::Spool& spool() const { return spool_; }

 private:
  bool look_in(const io::Folder& folder, const Demo& origin, std::set<std::string>& seen);
  Demo& list(const std::string& path, const std::string& file_name, Demo origin);
  Result<> finish(const io::Folder& folder, const std::string& file_name, Demo& demo);

  artifacts::Spool spool_;
  const std::string recordings_;
  Events events_;
  wire::ByName<Demo> demos_;
  wire::ByName<std::string> finished_;   // By their ids in the spool.
  wire::ByName<std::string> recording_;  // By their paths.
  std::set<std::string> ended_;
};

}  // namespace fleet::node::ankor
