#pragma once

#include "base/scheduler.h"
#include "node/ankor/core/job_runner.h"

namespace fleet::node::ankor {

// The node's one install of its own game: which build it is, which is out, and its updates.
class Install {
 public:
  static constexpr Millis kPollPeriod = 30min;
  static constexpr Millis kCheckGap = 60s;
  static constexpr Millis kProgressPeriod = 250ms;

  struct Host {
    std::function<bool()> updates_itself;
    std::function<Result<>()> may_update;
    Task changed;
    std::function<void(const Json& frame)> progress;
    std::function<void(const LogEntry&)> note;
  };

  Install(Scheduler& scheduler, JobRunner& job_runner, Host host, uint64_t seed)
      : scheduler_(scheduler), job_runner_(job_runner), host_(std::move(host)), random_(seed) {}

  void start(const Task& build_known);
  Result<std::string> update(const std::string& mode, bool is_automatic = false);  // Gives its id.
  void check_latest();
  void update_if_due();

  Result<> admit_launch() const;
  bool is_updating() const { return update_ && update_->outcome.empty(); }
  std::string update_id() const { return update_ ? update_->job.id : ""; }
  Json describe() const;  // Its part of `cs2`.

 private:
  struct Update {
    Job job;
    std::string outcome;
    std::string detail;
  };

  bool is_outdated() const;
  void read_version(std::function<void(const std::string& problem)> then);
  void read_latest();
  void begin(const Job& job);
  void report_progress();
  void finish(const JobRunner::Outcome& outcome);

  Scheduler& scheduler_;
  JobRunner& job_runner_;
  Host host_;
  Random random_;
  std::string build_;
  std::string latest_;
  std::string tried_;  // The latest build that it has updated for by itself.
  std::optional<Update> update_;
  std::string last_line_;
  uint64_t version_reads_ = 0;
  bool is_reading_latest_ = false;
  Time checked_at_;
  Timer polling_{scheduler_};
  Timer progress_{scheduler_};
};

}  // namespace fleet::node::ankor
