// From the game's last end to the agent's own: delivering the matches' files and results.
//
// An agent by hand gives them a little time. One under a node does the same, and leaves the rest to a finisher, which
// the node starts with --finish and which takes as long as it must. One in a pod has the pod's grace.

#include <unistd.h>

#include "agent/agent.h"
#include "io/log.h"

namespace fleet::agent {

using session::Server;

void Agent::finish() {
  probe_.stop();
  if (player_counter_) player_counter_->stop();
  session_hook_.stop();

  if (settings_.pod_grace) {
    constexpr Millis kUsualExit = 1s;
    pod_deadline_ = loop_.now() + *settings_.pod_grace;
    finishing_.after(kUsualExit, [this] { server_.access(&Server::set_finishing); });
  }
  if (!upload_worker_) return leave();
  if (!settings_.is_finisher() || !handover_->folder.unspooled().is_raised()) return upload_the_rest();

  collect_artifacts({}, [this](const Result<>& collected) {
    if (!collected) log::error("cannot spool the match's files: ", collected.error().message);
    has_unspooled_files_ = !collected;
    // The slot is held until they are out of it, and the node tries again.
    if (!collected) return loop_.stop();
    handover_->folder.unspooled().lower();
    upload_the_rest();
  });
}

void Agent::upload_the_rest() {
  const bool has_no_deadline = settings_.is_finisher() && stop_signal_.empty();
  const Time usual = has_no_deadline ? kNever : loop_.now() + artifacts::UploadWorker::kStopTimeout;
  upload_worker_->finish(pod_deadline_.value_or(usual), [this](bool is_spool_empty) {
    if (handover_ && !has_unspooled_files_) {
      handover_->folder.unspooled().lower();
      if (is_spool_empty) handover_->folder.unsent().lower();
    }
    if (settings_.is_finisher()) rmdir(config_.artifacts.spool_dir.c_str());
    leave();
  });
}

// Only the agent knows how the last matches went.
Millis Agent::time_for_reports() const {
  const Millis hurried = fleet_->link.online() ? kHurriedReportWait : 0ms;
  if (pod_deadline_) return std::max(*pod_deadline_ - loop_.now(), hurried);
  if (!stop_signal_.empty()) return hurried;
  if (settings_.is_finisher()) return kFinishersReportWait;
  return fleet_->link.are_reports_in_file() ? hurried : kReportWait;
}

void Agent::leave() {
  if (!fleet_) return loop_.stop();

  awaits_reports_ = stop_signal_.empty() && !pod_deadline_;
  fleet_->link.await_reports_kept(time_for_reports(), [this] {
    if (awaits_reports_ && settings_.is_finisher()) handover_->replace("");  // They are kept, or given up.
    awaits_reports_ = false;
    fleet_->link.say_goodbye(stop_signal_, [this] { loop_.stop(); });
  });
}

}  // namespace fleet::agent
