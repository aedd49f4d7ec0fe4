// Starting up, and answering Discovery's requests that reach beyond the core. Effects are in agent_effects.cpp.

#include "agent/agent.h"

#include <csignal>

#include "config/agent_config.h"
#include "io/log.h"
#include "io/output_stream.h"
#include "io/process.h"

namespace fleet::agent {

using session::Server;

Agent::Agent(io::Loop& loop, Settings settings)
    : loop_(loop),
      settings_(std::move(settings)),
      server_(loop, settings_.setup, config_,
              {.view_changed = [this](const session::SharedView& view) { return watchers_.push(view); },
               .carry_out = [this](const session::Effect& effect) { carry_out(effect); }}),
      port_watch_(loop, server_.access, game_port_,
                  [this](session::IpFamily processes) { fleet_->redial_over(processes); }),
      probe_(
          loop, processes_, settings_.config.health, [this] { return game_has_port(); },
          [this](bool passed) { server_.access([&](Server& server) { server.probed(passed); }); }),
      hooks_(loop, processes_, settings_.config.game, std::bind_front(&Agent::run_command, this)) {
  if (const auto port = settings_.console_port()) {
    console_.emplace(loop, config_.console, *port, settings_.rcon_password, [this] { return check_console_owner(); });
  }
  if (config_.player_count.is_set()) {
    player_counter_.emplace(
        loop, processes_, settings_.config.player_count,
        [this](std::optional<int64_t> players) {
          server_.access([&](Server& server) { server.counted_players(players); });
        },
        [this](const std::string& name, bool has_joined) {
          server_.access([&](Server& server) { server.logged_player(name, has_joined); });
        });
  }
  if (settings_.setup.is_sidecar) watch_sidecar_game();
  if (settings_.launch_folder && settings_.discovery) handover_.emplace(*settings_.launch_folder);
}

Agent::~Agent() {
  if (sidecar_game_) sidecar_game_->release();  // Or the hook's thread would never end.
}

Result<> Agent::start() {
  if (Result<> opened = open_status(); !opened) return opened;
  if (Result<> opened = open_hook(); !opened) return opened;
  if (Result<> opened = open_spool(); !opened) return opened;
  if (settings_.is_finisher()) {
    server_.access([](Server& server) {
      server.set_finishing();
      std::ignore = server.leave({});
    });
    join_fleet();
    return {};
  }
  // A member waits for the fleet's config, which may move the endpoint or switch it off.
  welcome_wait_.after(settings_.setup.fleet_member ? kWelcomeWait : 0ms, [this] { boot(); });
  if (settings_.setup.fleet_member) join_fleet();
  return {};
}

Result<> Agent::open_spool() {
  const config::Artifacts& artifacts = config_.artifacts;
  if (artifacts.paths.empty()) return {};
  if (settings_.is_finisher() && !handover_->folder.unsent().is_raised()) return {};
  const auto identity = io::FileIdentity::with_own_group();  // The worker's thread inherits it.
  auto spool = artifacts::Spool::open(artifacts.spool_dir);
  if (!spool) return Error{"artifacts.spoolDir: " + spool.error().message, spool.error().code};
  if (handover_ && !artifacts.url.empty() && !settings_.is_finisher()) {
    for (const auto& flag : {handover_->folder.unsent(), handover_->folder.unspooled()}) {
      if (Result<> raised = flag.raise(); !raised) return raised;
    }
  }

  artifacts::UploadWorker::Events events;
  events.changed = [this](const std::string& id, const Json& artifact) {
    if (fleet_) fleet_->artifacts.changed(id, artifact);
  };
  events.level = [this](uint64_t bytes, bool full) {
    metrics_.spool_bytes = bytes;
    server_.access([&](Server& server) { server.set_spool_full(full); });
  };
  events.filed = [this](const AllocationId& match, const wire::MatchFile& file) {
    if (fleet_) fleet_->link.report_file(match, file);
  };
  upload_worker_.emplace(loop_, std::move(*spool),
                         artifacts::UploadWorker::Setup{
                             .settings = artifacts,
                             .game_root = settings_.match_files_root(),
                             .build = settings_.flags.copy_image ? config_.game.image_dir : "",
                             .server = settings_.setup.identity.id,
                             .authorization = settings_.artifacts_authorization,
                             .tls = settings_.tls,
                             .own_files = settings_.own_files,
                             .bucket = settings_.bucket,
                             .run_credential_process = std::bind_front(&CredentialProcess::run, &credential_process_),
                             .waits_for_rejected = settings_.is_finisher()},
                         std::move(events));
  return upload_worker_->started();
}

void Agent::join_fleet() {
  discovery::Link::Host host{
      .access = server_.access,
      .configure = [this](const Json& agent_config) { return configure(agent_config); },
      .run_command = std::bind_front(&Agent::run_command, this),
      .delete_artifact = [this](const std::string& id) { return delete_artifact(id); },
      .last_lines = [this] { return fleet_->game_log.last_lines(wire::kMaxCrashLines, wire::kMaxCrashBytes); },
      .decided =
          [this] {
            if (gamelift_) gamelift_->send_news();
          },
      .welcomed =
          [this] {
            metrics_.linked = true;
            ++metrics_.link_connections;
            if (welcome_wait_.armed()) boot();
          },
      .lost = [this] { metrics_.linked = false; },
      .gave_up =
          [this] {
            if (settings_.is_finisher()) stop_finishing();  // The next one dials afresh.
            if (keeper_) keeper_->give_up();
          },
      .has_launch_token = handover_ || settings_.pod_grace};
  if (handover_) {
    host.report_file = &*handover_;
    host.note_use = std::bind_front(&Handover::note_use, &*handover_);
  }
  if (sidecar_game_) host.game_exited = std::bind_front(&Agent::hear_of_exit, this);
  if (settings_.discovery) gather_evidence(host);
  fleet_.emplace(loop_, settings_, std::move(host), [this] { heed_node(); }).link.start();
}

void Agent::hand_over() {
  std::vector<wire::MatchReport> with_results;
  AllocationId match;
  server_.access([&](const Server& server) {
    for (const session::MatchEvent& one : server.match_tracker().running()) {
      if (!one.report.result.text.empty()) with_results.push_back(one.report);
    }
    match = server.last_session();
  });
  fleet_->link.save_reports();
  handover_->note_results(with_results);
  if (upload_worker_) handover_->note_match(match);
}

void Agent::heed_node() {
  if (handover_) hand_over();

  const std::optional<process::LaunchFolder>& folder = settings_.launch_folder;
  if (!folder || (!settings_.is_finisher() && !folder->leave().is_raised())) return;
  folder->idle().touch();
  const std::optional<Time> deadline = folder->deadline();
  const bool is_news = deadline && std::exchange(nodes_deadline_, *deadline) != *deadline;
  server_.access([&](Server& server) {
    if (is_news) server.leave_by(io::from_wall_clock(*deadline));
    std::ignore = server.leave({});
  });
}

void Agent::boot() {
  welcome_wait_.cancel();
  if (const Result<> opened = open_endpoint(); !opened && !may_run_without_endpoint(opened.error())) {
    exit_status_ = 1;
    return server_.access(&Server::stop_container);
  }
  if (const Result<> received = receive_next_game(); !received) {
    log::error(received.error().message);
    exit_status_ = 1;
    return server_.access(&Server::stop_container);
  }
  server_.access(&Server::boot);
  if (!settings_.setup.stops_game()) watch_game();
}

void Agent::signalled(int signal) {
  if (signal == process::LaunchFolder::kNewsSignal) return heed_node();
  if (signal == SIGHUP || signal == SIGUSR1 || signal == SIGUSR2) return game_.forward(signal);
  log::info("received ", io::signal_name(signal));
  if (stop_signal_.empty()) stop_signal_ = io::signal_name(signal);
  if (awaits_reports_) return leave();
  if (settings_.is_finisher()) return stop_finishing();
  if (sidecar_game_) return begin_pods_end();
  welcome_wait_.cancel();
  server_.access(&Server::stop_container);
}

void Agent::restart_poll() {
  poll_.reset();
  if (!game_running_ || !config_.polls_console()) return;
  if (!console_) return log::warn("no player count: the console needs console.port or a --port");
  poll_.emplace(loop_, *console_, config_.integration.rcon, [this](std::optional<int64_t> players) {
    server_.access([&](Server& server) {
      server.set_notice(Server::Topic::password, console_->is_barred() ? rcon::Client::kWhyBarred : "");
      if (!player_counter_) server.counted_players(players);
      if (config_.health.check == config::Check::console) server.probed(players.has_value());
    });
  });
}

wire::Reply Agent::configure(const Json& agent_config) {
  auto [config, error] =
      config::overlay(settings_.config, config_, agent_config,
                      [this](const config::Config& candidate) { return settings_.check(candidate); });
  const bool poll_changes = config.integration.rcon != config_.integration.rcon;
  config_ = std::move(config);
  const std::string problem = error ? error->message : "";
  server_.access([&](Server& server) { server.configure(config_, problem); });
  if (poll_changes) restart_poll();
  if (!error) return {};
  log::warn("part of the fleet's config is not applied: ", problem);
  return Error{problem, error->code.empty() ? ErrorCode("invalid_request") : error->code};
}

void Agent::run_command(const std::string& command, const discovery::Link::Respond& respond) {
  constexpr size_t kMaxOutputBytes = 128 << 10;  // Fits a frame, however it is escaped.
  const bool has_console =
      (config_.console.declared || config_.polls_console()) && config_.console.protocol != config::Protocol::a2s;
  if (has_console && console_) {
    return console_->ask(command, [this, respond](const Result<std::string>& answer) {
      // A node's controller can read a command's output only in the log.
      if (answer && !answer->empty() && settings_.setup.runs_once) {
        io::OutputStream::out().put(answer->substr(0, kMaxOutputBytes) + (answer->ends_with('\n') ? "" : "\n"));
      }
      respond(answer ? wire::Reply(Json{{"output", answer->substr(0, kMaxOutputBytes)}}) : answer.error());
    });
  }
  if (game_.type_line(command)) return respond(Json{{"output", nullptr}});
  respond(Error{"no game is reading its standard input", "console_offline"});
}

wire::Reply Agent::delete_artifact(const std::string& id) {
  if (!upload_worker_ || !fleet_->artifacts.holds(id)) {
    return Error{"the spool has no such file", "invalid_request"};
  }
  upload_worker_->remove(id);
  return {};
}

}  // namespace fleet::agent
