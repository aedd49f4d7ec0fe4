#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace fleet::node::ankor {

// The programs that self-updates have brought, each set in a folder that is named for the job that pulled it. The
// installed ones are never touched, and hand over to the set that last passed its trial.
class Programs {
 public:
  static constexpr Millis kLeastTrial = 10s;
  static constexpr Millis kLongestTrial = 60s;
  static constexpr int kPassedTrial = 85;  // An exit status that no accident gives.

  using Arguments = std::vector<std::string>;

  explicit Programs(std::string state_dir) : state_dir_(std::move(state_dir)) {}

  std::string folder_of(const std::string& job) const { return state_dir_ + "/programs/" + job; }
  std::string running() const;                                 // The job whose programs these are, or empty.
  std::string describe_missing(const std::string& job) const;  // Empty if the job left every program.
  bool match_ours(const std::string& job) const;

  // These two exec the other fleet-node, which keeps our pid. They return only if they do not.
  void hand_over(const Arguments& arguments) const;
  Error try_out(const std::string& job, const Arguments& arguments) const;  // Its code is `stopped` after a signal.

 private:
  std::string choice_path() const { return state_dir_ + "/programs.json"; }
  Result<> run_trial(const std::string& job, Arguments arguments) const;
  Error become(const std::string& job, Arguments arguments) const;

  std::string state_dir_;
};

}  // namespace fleet::node::ankor
