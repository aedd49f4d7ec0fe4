#pragma once

#include <sys/types.h>
#include <functional>
#include <map>
#include <set>

#include "base/exit_status.h"
#include "io/loop.h"

namespace fleet::process {

// The agent's children and all that descends from them. As PID 1 or a subreaper it inherits every orphan, and this is
// the one place that waits for any.
class ProcessTree {
 public:
  using Exited = std::function<void(const ExitStatus&)>;

  explicit ProcessTree(io::Loop& loop);

  void expect(pid_t child, Exited exited) { expected_[child] = std::move(exited); }
  void forget(pid_t child) { expected_.erase(child); }
  void set_apart(pid_t child) { inherited_.insert(child); }  // It and its descendants are not the game's.
  void after_reaping(Task task) { after_reaping_ = std::move(task); }

  // Reaches `group` and every other descendant, also those in a group of their own.
  // With a /proc, the `spared` are left out.
  void signal_all(pid_t group, int signal, const std::vector<pid_t>& spared = {}) const;
  bool any_left(pid_t group) const;

  struct Member {
    pid_t pid;
    pid_t group;
    pid_t parent;
  };
  std::optional<std::vector<Member>> descendants() const;  // Nothing without a /proc of our own namespace.
  std::vector<pid_t> orphans() const;   // Our children that we have not started: the game has left them.
  std::vector<pid_t> starters() const;  // Our ancestors, and what the script that became us had started.

 private:
  void reap();

  std::map<pid_t, Exited> expected_;
  Task after_reaping_;
  std::set<pid_t> inherited_;  // From a script that started them and then became us. They are not the game's.
};

}  // namespace fleet::process
