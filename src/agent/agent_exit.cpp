// From the game's last end to the agent's own: delivering the matches' files and results.
//
// An agent by hand gives them a little time. One under a node does the same, and leaves the rest to a finisher, which
// the node starts with --finish and which takes as long as it must. One in a pod has the pod's grace.

#include "agent/agent.h"
#include "io/log.h"
#include "wire/resources.h"

namespace fleet::agent {

using session::Server;

void Agent::finish() {
  probe_.stop();
  if (player_counter_) player_counter_->stop();
  hooks_.stop();

  if (settings_.pod_grace) {
    constexpr Millis kUsualExit = 1s;
    pod_deadline_ = loop_.now() + *settings_.pod_grace;
    finishing_.after(kUsualExit, [this] { server_.access(&Server::set_finishing); });
  }
  if (!upload_worker_) return leave();
  if (settings_.is_finisher() && handover_->folder.unspooled().is_raised()) return spool_what_was_left();
  upload_the_rest();
}

// The spool is being uploaded meanwhile, which may be what makes the room.
void Agent::spool_what_was_left() {
  collect_artifacts({}, [this](const Result<>& collected) {
    has_unspooled_files_ = !collected;
    const std::string problem = collected ? "" : "cannot spool the match's files: " + collected.error().message;
    server_.access([&](Server& server) { server.set_notice(Server::Topic::files, problem); });
    if (collected) handover_->folder.unspooled().lower();
    if (collected || is_stopping_finisher_) return upload_the_rest();
    finishing_.after(wire::kTickPeriod, [this] { spool_what_was_left(); });
  });
}

void Agent::upload_the_rest() {
  const Time finishers = is_stopping_finisher_ ? loop_.now() : kNever;
  const Time usual = settings_.is_finisher() ? finishers : loop_.now() + artifacts::UploadWorker::kStopTimeout;
  upload_worker_->finish(pod_deadline_.value_or(usual), [this](bool is_spool_empty) {
    if (handover_ && !has_unspooled_files_) {
      handover_->folder.unspooled().lower();
      if (is_spool_empty) handover_->folder.unsent().lower();
    }

    leave();
  });
}

void Agent::stop_finishing() {
  is_stopping_finisher_ = true;
  if (upload_worker_) upload_worker_->give_up();
}

// Only the agent knows how the last matches went.
Millis Agent::time_for_reports() {
  if (fleet_->link.has_given_up()) return 0ms;
  const Millis hurried = fleet_->link.online() ? kHurriedReportWait : 0ms;
  if (pod_deadline_) return std::max(*pod_deadline_ - loop_.now(), hurried);
  if (!stop_signal_.empty()) return hurried;
  if (settings_.is_finisher()) {
    return std::max(handover_->last_written_at() + kFinishersReportWait - loop_.now(), hurried);
  }
  return handover_ && handover_->folder.can_be_finished() && fleet_->link.save_reports() ? hurried : kReportWait;
}

void Agent::leave() {
  if (!fleet_) return stop_loop();

  awaits_reports_ = stop_signal_.empty() && !pod_deadline_;
  fleet_->link.take_match_news();
  const Time deadline = loop_.now() + time_for_reports();
  if (!keeper_) return await_reports(deadline);
  keeper_->finish(deadline, settings_.is_finisher() ? kFinishersEvidencePatience : kEvidencePatience,
                  [this, deadline] { await_reports(deadline); });
}

// The last of them may be that a log has arrived.
void Agent::await_reports(Time deadline) {
  const Millis least = fleet_->link.online() ? kHurriedReportWait : 0ms;
  fleet_->link.await_reports_kept(std::max(deadline - loop_.now(), least), [this] {
    if (settings_.is_finisher()) {
      if (handover_->last_written_at() + kFinishersReportWait <= loop_.now()) handover_->replace("");
    } else if (handover_) {
      hand_over();
    }
    awaits_reports_ = false;
    fleet_->link.say_goodbye(stop_signal_, [this] { stop_loop(); });
  });
}

}  // namespace fleet::agent
