#pragma once

#include <sys/types.h>
#include <map>
#include <memory>

#include "artifacts/find.h"
#include "base/result.h"

namespace fleet::evidence {

// Where the kernel would put a core of one run of the game, and how to know it from another server's. All of that must
// be learnt while the game lives. A copy may go to another thread.
class CoreSearch {
 public:
  static constexpr size_t kMostFolders = 16;
  static constexpr size_t kMostSessions = 1024;
  static constexpr size_t kMostCores = 64;
  static constexpr Millis kClockSlack = 20ms;  // Files are stamped by a coarser clock than ours.

  struct Core {
    io::Folder folder;
    io::Entry file;
    bool is_cut_off = false;
  };

  CoreSearch();

  void saw(const std::vector<pid_t>& processes);
  std::vector<Core> find() const;  // It blocks.
  std::string why_none() const;

 private:
  bool is_for_a_program() const { return pattern_.starts_with('|') || pattern_.starts_with('@'); }

  std::string pattern_;
  Time began_at_;                                                          // By the wall clock.
  std::map<artifacts::Inode, std::shared_ptr<const io::Folder>> folders_;  // From which the pattern is read.
  std::set<int64_t> sessions_;
};

}  // namespace fleet::evidence
