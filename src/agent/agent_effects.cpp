// What the core asks for, and the game's way from start to stop.

#include "agent/agent.h"
#include "agent/apart.h"
#include "io/log.h"

namespace fleet::agent {

using session::Server;

void Agent::carry_out(const session::Effect& effect) {
  std::visit(Overloaded{
                 [](const session::ViewChanged&) {},  // LockedServer has passed it to the watchers.
                 [](const LogEntry& note) { log::write(note.level, note.text); },
                 [&](session::StatusChanged changed) { status_changed(changed.urgent); },
                 [&](const session::SessionStarted& started) {
                   if (game_running_) hooks_.tell(command_, settings_.setup.identity.id, started.session);
                 },
                 [&](const session::RetirementNotice& notice) {
                   if (game_running_) hooks_.tell(notice.reason, notice.stops_at);
                 },
                 [&](session::Prepare) { prepare(); },
                 [&](session::Launch) { launch(); },
                 [&](session::StopGame order) {
                   if (sidecar_game_) return sidecar_game_->stop_at(order.asked_by);
                   game_.stop(order.kill_by, order.asked_by != Time());
                 },
                 [&](session::HurryStop) { game_.hurry_stop(); },
                 [&](const wire::Exit& exit) { game_ended(exit); },
                 [&](session::AnnounceDrain) {
                   const Task announced = [this] { server_.access(&Server::drain_announced); };
                   if (!fleet_) return announced();
                   fleet_->link.announce_drain(announced);
                 },
                 [&](session::CloseEndpoint) {
                   if (endpoint_) endpoint_->close();
                 },
                 [&](session::Finish last) {
                   exit_status_ = std::max(exit_status_, last.exit_status);
                   finish();
                 },
             },
             effect);
}

void Agent::status_changed(bool urgent) {
  if (urgent) port_watch_.update();
  if (fleet_) fleet_->link.status_changed(urgent);
  if (!upload_worker_) return;
  AllocationId match;
  server_.access([&](Server& server) {
    upload_worker_->set_match_running(!server.ledger().sessions().empty());
    match = server.last_session();
  });
  if (handover_) handover_->note_match(match);
}

void Agent::game_ended(const wire::Exit& exit) {
  ++metrics_.exits[static_cast<size_t>(exit.reason)];
  if (fleet_) fleet_->link.report_exit(exit);
  if (settings_.setup.runs_once && settings_.launch_folder) {
    settings_.launch_folder->write_game_end({std::string(name_of(exit.reason, wire::kExitReasons)), game_status_});
  }
}

void Agent::collect_artifacts(const config::Recycle& wipe, const std::function<void(const Result<>&)>& done) {
  if (!upload_worker_) return done({});
  AllocationId match;
  server_.access([&](const Server& server) { match = server.last_session(); });
  if (settings_.is_finisher()) match = AllocationId(handover_->folder.last_match());
  upload_worker_->collect(match, wipe, [this, done](const Result<>& collected) {
    if (collected && !game_running_) has_unspooled_files_ = false;
    done(collected);
  });
}

void Agent::prepare() {
  const auto prepared = [this](const Result<>& outcome) {
    if (!outcome && outcome.error().code == "EACCES" && settings_.flags.copy_image && !game_status_) {
      constexpr int kCannotRun = 126;  // No later try would be let read the build either.
      log::error("the build cannot be copied: ", outcome.error().message, "; open it to all users");
      exit_status_ = kCannotRun;
      server_.access(&Server::stop_container);
    }
    // Not before the first game, which in a container of its own may be calling already.
    if (game_status_ && endpoint_) endpoint_->fence();
    if (game_status_ && grpc_) grpc_->fence();
    server_.access([&](Server& server) { server.prepared(outcome); });
  };
  // No wipe unless the match's files are safe.
  collect_artifacts(recycler_.next_wipe(config_.recycle),
                    [this, prepared, wipe = config_.recycle](const Result<>& collected) {
                      if (wipe != config_.recycle) return prepare();
                      if (!collected) return prepared(collected);
                      recycler_.run(config_, prepared);
                    });
}

void Agent::launch() {
  if (settings_.flags.in_unit && !settings_.flags.run_as.empty()) empty_shared_memory();
  Result<> outcome = sidecar_game_ ? Result<>() : receive_next_game();
  if (outcome && !sidecar_game_) outcome = game_.launch(command_, settings_.has_own_cgroup());
  server_.access([&](Server& server) { server.launched(outcome); });
  if (outcome && keeper_ && !sidecar_game_) keeper_->game_started(game_.processes());
  if (outcome) watch_game();
}

void Agent::watch_game() {
  game_running_ = true;
  has_unspooled_files_ = true;
  probe_.start(command_);
  if (player_counter_) player_counter_->start(command_);
  restart_poll();
}

void Agent::game_stopped() {
  if (console_) console_->disconnect();
  // Files are collected now, since a server that is retiring or stopping prepares no next start.
  collect_artifacts({}, [](const Result<>& collected) {
    if (!collected) log::error("cannot spool the match's files: ", collected.error().message);
  });
  server_.access(&Server::stopped);
}

game::Game::Events Agent::game_events() {
  game::Game::Events events;
  events.exited = [this](const ExitStatus& status) {
    game_running_ = false;
    game_status_ = status.code;
    probe_.stop();
    poll_.reset();
    if (player_counter_) player_counter_->stop();
    hooks_.stop();
    server_.access([&](Server& server) { server.exited(status); });
    if (keeper_) fleet_->link.take_match_news();
  };
  events.stopped = [this] { keeper_ ? keeper_->game_stopped([this] { game_stopped(); }) : game_stopped(); };
  events.stop_by_console = [this](const Task& undelivered) {
    poll_.reset();
    if (!console_) return undelivered();
    console_->tell_to_stop(config_.stop.commands, undelivered);
  };
  if (settings_.setup.fleet_member || config_.health.check == config::Check::log || config_.player_count.reads_log()) {
    events.line = [this](std::string_view line, Time at) {
      probe_.saw_line(line);
      if (player_counter_) player_counter_->saw_line(line);
      if (fleet_) fleet_->game_log.add(line, at);
      if (keeper_) keeper_->line_added();
    };
  }
  return events;
}

}  // namespace fleet::agent
