#pragma once

#include "wire/node.h"

namespace fleet::planner {

// What a cluster shows of a pod of ours. Its words are Kubernetes's.
struct Pod {
  wire::LaunchId launch;
  std::string machine;  // Kubernetes's node, once it has one.
  std::string address;  // For players.
  bool is_cordoned = false;
  Time cut_off_at = kNever;  // Its machine's.

  bool is_marked = false;  // As in use, which keeps it from being evicted.
  bool is_terminating = false;
  Seconds grace{};

  std::string waiting_reason;  // Why it does not run yet.
  bool lacks_room = false;

  std::string ending;  // Why it will serve no longer.
  std::vector<std::string> last_lines;
  std::optional<int> game_exit;
  bool has_lost_agent = false;  // Its sidecar has crashed, and its game runs on.

  bool operator==(const Pod&) const = default;
};

// A cluster takes launches as a node with no name would, but its slots are for those that it does not show yet.
struct ClusterState {
  std::string location;
  int64_t slots = 0;
  Time cut_off_at;
  std::string unavailable = "this Discovery has no kubernetes in its config";
  std::vector<std::string> complaints;  // What else it refuses us.

  bool operator==(const ClusterState&) const = default;
};

struct PodAction {
  enum class Kind : uint8_t { mark, unmark, remove };

  Kind kind;
  ServerId server;
  std::optional<Seconds> grace;  // In place of the pod's own, which is long enough for a match.
};

}  // namespace fleet::planner
