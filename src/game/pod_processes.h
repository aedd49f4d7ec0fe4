#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fleet::game {

// The processes of a pod's other containers, which a sidecar sees if they all share one PID namespace. The kubelet
// mounts a file from `…/pods/UID/containers/NAME/` into each container, and anybody may read a process's mounts.
class PodProcesses {
 public:
  // The game's container is the first. With none, or with no such mount of our own, nothing is ever seen.
  PodProcesses(std::string_view own_container, const std::vector<std::string>& containers, bool spares_game);

  bool can_see() const { return !folders_.empty(); }
  bool spares_game() const { return spares_game_; }
  std::optional<bool> game_runs();  // Nothing until it has been seen once.
  std::vector<pid_t> games() const { return find(Folders(folders_).first(can_see() ? 1 : 0)); }
  bool any_runs() const { return !find(to_kill()).empty(); }  // Of those that are not spared.
  bool kill_all() const;                                      // False if we may not.

 private:
  using Folders = std::span<const std::string>;

  static std::vector<pid_t> find(Folders folders);
  Folders to_kill() const { return Folders(folders_).subspan(can_see() && spares_game_ ? 1 : 0); }

  std::vector<std::string> folders_;
  bool spares_game_;
  std::optional<pid_t> games_;  // One of its processes, as last found.
};

}  // namespace fleet::game
