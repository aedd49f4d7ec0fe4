#pragma once

#include "node/agents/agents.h"
#include "node/agents/log_tail.h"
#include "node/ankor/commands.h"
#include "node/ankor/programs.h"
#include "node/builds/trash.h"

namespace fleet::node::ankor {

// The part of the node's settings that its own game needs.
struct Setup {
  Commands commands;
  std::string state_dir;
  std::string agent;  // The path of fleet-agent.
};

// Runs the operator's commands, each under an agent of its own. So their output is bounded, all that they start ends
// with them, and an update goes on through a restart of the node.
class AgentJobRunner final : public JobRunner {
 public:
  static constexpr Millis kLongestReading = 5min;
  static constexpr Millis kLongestJob = 6h;

  using TryPrograms = std::function<void(const std::string& job)>;

  AgentJobRunner(io::Loop& loop, const Setup& setup, Agents& agents, Trash& trash, TryPrograms try_programs)
      : loop_(loop), setup_(setup), agents_(agents), trash_(trash), try_programs_(std::move(try_programs)) {}

  static std::string saved_path(const std::string& state_dir) { return state_dir + "/images.json"; }
  static process::LaunchFolder folder_of(const std::string& state_dir, JobKind kind, const std::string& id);

  bool can(JobKind kind) const override { return setup_.commands.has(kind); }
  bool allows(JobKind kind, const std::string& image) const override;
  void run(const Job& job, Done done) override;
  std::optional<Job> resume(JobKind kind, Done done) override;
  std::string last_line(const Job& job) const override { return last_output_line(folder_of(job)); }
  Result<> save(const Json& images) override;
  bool are_our_programs(const std::string& job) const override { return programs_.match_ours(job); }
  void try_programs(const std::string& job) override { try_programs_(job); }

 private:
  process::LaunchFolder folder_of(const Job& job) const { return folder_of(setup_.state_dir, job.kind, job.id); }
  Result<std::string> make_work_folder(const Job& job);
  process::Command command_for(const Job& job, const std::string& work_folder) const;
  Result<ProcessId> start(const Job& job);
  void follow(const Job& job, const std::optional<ProcessId>& process, Done done);

  io::Loop& loop_;
  const Setup& setup_;
  const Programs programs_{setup_.state_dir};
  Agents& agents_;
  Trash& trash_;
  TryPrograms try_programs_;
  std::map<std::string, Timer> deadlines_;  // Of those that run.
};

}  // namespace fleet::node::ankor
