#pragma once

#include "discovery/match_feed.h"
#include "process/launch_folder.h"

namespace fleet::agent {

// What the agent of a deployment's server keeps in its launch's folder. With it the node can tell a frozen agent's
// match from none, and can start another agent to deliver what this one has not.
class Handover final : public discovery::ReportFile {
 public:
  explicit Handover(process::LaunchFolder its_folder) : folder(std::move(its_folder)) {}

  void note_use(bool in_use);
  void note_match(const AllocationId& match);
  void note_results(const std::vector<wire::MatchReport>& of_running_matches);
  Time last_written_at() const;  // Of the reports and results.

  std::string read() override;
  bool append(std::string_view bytes) override;
  bool replace(std::string_view bytes) override;

  const process::LaunchFolder folder;

 private:
  std::optional<bool> in_use_;
  AllocationId match_;
  std::string results_;
};

}  // namespace fleet::agent
