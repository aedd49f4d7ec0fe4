#pragma once

#include <set>

#include "service/planner/place.h"

namespace fleet::kubernetes {

inline constexpr std::string_view kProvider = "kubernetes";

// A cluster as the planner sees it, before anything is known of it. Its launches have an empty node in the store.
planner::Place cluster_place();

// What a cluster shows of a pod of ours. Its words are Kubernetes's.
struct Pod {
  wire::LaunchId launch;
  wire::Role role;    // Release 0.1.0 wrote none.
  std::string store;  // The id of the store that made it. An older Discovery wrote none.
  std::string name_space;
  std::string machine;  // Kubernetes's node, once it has one.
  std::string address;  // For players.
  bool is_cordoned = false;
  Time cut_off_at = kNever;  // Its machine's.

  bool is_marked = false;  // As in use, which keeps it from being evicted.
  bool is_terminating = false;
  Seconds grace{};

  std::string waiting_reason;  // Why it does not run yet.
  bool lacks_room = false;
  bool is_being_prepared = false;
  bool has_stale_key = false;               // Its token was made for another key than its namespace has now.
  bool agent_runs = false;                  // The container that should have the agent does.
  std::vector<std::string> others_running;  // The names of the other containers that do.

  std::string exit_reason;  // Why it will serve no longer.
  std::vector<std::string> last_lines;
  std::optional<ExitStatus> game_exit;
  bool has_sidecar = false;
  bool has_sidecar_ended = false;
  bool has_lost_agent = false;  // Its sidecar has crashed, and its game runs on.
  std::string helper_failure;   // Why one of its other containers has failed. Its game may have a match all the same.

  bool is_of_another_store(std::string_view ours) const { return !store.empty() && store != ours; }
  bool operator==(const Pod&) const = default;
};

struct KnownPod : Pod {
  Time since;  // When it was first seen, or came to lack room, or exited.
};

// One app's pods.
class Pods {
 public:
  const std::map<ServerId, KnownPod>& all() const { return pods_; }
  const KnownPod* find(const ServerId& id) const;
  planner::Observation observe(const ServerId& id) const;  // Of a pod that is here.

  // Answers the pods whose observations this changes.
  std::set<ServerId> set(const ServerId& id, const std::optional<Pod>& pod, Time now);

 private:
  std::map<ServerId, KnownPod> pods_;
  wire::ByName<std::set<ServerId>> by_machine_;
};

}  // namespace fleet::kubernetes
