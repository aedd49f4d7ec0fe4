#pragma once

#include <set>

#include "node/core/state.h"

namespace fleet::node {

// A file or folder that a node keeps because it may be wanted again. What waits to be uploaded is never one.
struct Kept {
  // In the order in which they give way.
  enum class Kind : uint8_t {
    data,    // A launch's {data}.
    part,    // Of a download.
    copy,    // A slot's copy of a build.
    build,   // Unpacked.
    launch,  // A launch's whole folder, with its log.
  };

  Kind kind;
  std::string path;
  std::string build;      // The hash of the build that it is, or is made of.
  std::string slot;       // Of a copy.
  wire::LaunchId launch;  // That it was made for.
  Time modified_at;
  bool is_being_written = false;

  std::string key() const { return path + "/" + launch.str(); }  // New each time that a copy is used again.
};

// Says how long each thing is kept, and which goes first when room is short. A build that the controller wants owns its
// parts and copies, and they last as long as that.
class Reuse {
 public:
  static constexpr Millis kKeptWithoutOwner = 24h;
  static constexpr Millis kLaunchLifetime = 7 * 24h;
  static constexpr size_t kKeptLaunches = 10;

  // What is in use is in neither list.
  struct Verdict {
    std::vector<Kept> ended;
    std::vector<Kept> spare;  // The first gives way first.
    Time next_end = kNever;
  };

  void controller_connected() { has_heard_this_controller_ = false; }
  void want(std::set<std::string> builds);
  const std::optional<std::set<std::string>>& wanted() const { return wanted_; }  // Empty until a controller says.

  Verdict judge(std::vector<Kept> found, const State& state, Time now);  // Of all that is on the disk.

 private:
  bool has_owner(const Kept& kept) const;

  std::optional<std::set<std::string>> wanted_;
  bool has_heard_this_controller_ = false;
  std::set<std::string> dropped_;               // Builds that a controller has wanted, and then given up.
  std::map<std::string, Time> unwanted_since_;  // By key.
};

}  // namespace fleet::node
