// Starting up, and answering Discovery's requests that reach beyond the core. Effects are in agent_effects.cpp.

#include "agent/agent.h"

#include <algorithm>
#include <csignal>

#include "config/agent_config.h"
#include "game/user.h"
#include "io/log.h"
#include "io/output_stream.h"
#include "io/process.h"
#include "process/launch_folder.h"

namespace fleet::agent {

namespace {

using game::Transport;
using session::Server;

constexpr std::string_view kHttpPortVariable = "AGONES_SDK_HTTP_PORT";
constexpr std::string_view kGrpcPortVariable = "AGONES_SDK_GRPC_PORT";

// An SDK's HTTP or gRPC client would send even its calls to us through the container's proxy.
void keep_loopback_off_proxies(std::vector<std::string>& environment) {
  const auto name_in = [](std::string_view entry) { return lower(entry.substr(0, entry.find('='))); };
  const auto names_a_proxy = [&](std::string_view entry) {
    const std::string name = name_in(entry);
    return name == "http_proxy" || name == "https_proxy" || name == "all_proxy" || name == "grpc_proxy";
  };
  if (std::ranges::none_of(environment, names_a_proxy)) return;
  std::erase_if(environment, [&](std::string_view entry) { return name_in(entry) == "no_proxy"; });
  // A client reads the variable in one letter case and, if that is unset, often in the other.
  for (const auto& [name, other] : {std::pair{"no_proxy", "NO_PROXY"}, {"NO_PROXY", "no_proxy"}}) {
    std::string hosts = io::environment(name);
    if (hosts.empty()) hosts = io::environment(other);
    if (hosts != "*") hosts += hosts.empty() ? "localhost,127.0.0.1" : ",localhost,127.0.0.1";
    environment.push_back(cat(name, "=", hosts));
  }
}

process::Command command_of(const Settings& settings, uint16_t sdk_port, uint16_t grpc_port) {
  const config::Game& game = settings.config.game;
  process::Command command{.arguments = *settings.game_arguments(sdk_port),
                           .folder = game.root,
                           .environment = process::own_environment(),
                           .uid = game.uid,
                           .gid = game.gid};
  std::erase_if(command.environment, [&](std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if (settings.bucket && std::ranges::count(artifacts::kCredentialVariables, name) > 0) return true;
    return name == kHttpPortVariable || name == kGrpcPortVariable || std::ranges::count(kSecretVariables, name) > 0;
  });
  if (sdk_port != 0) command.environment.push_back(cat(kHttpPortVariable, "=", sdk_port));
  if (grpc_port != 0) command.environment.push_back(cat(kGrpcPortVariable, "=", grpc_port));
  keep_loopback_off_proxies(command.environment);
  game::adopt_user(command);
  return command;
}

}  // namespace

Agent::Agent(io::Loop& loop, Settings settings)
    : loop_(loop),
      settings_(std::move(settings)),
      config_(settings_.config),
      max_connections_(connections_allowed()),
      watchers_(max_connections_ / 2),
      server_(loop, settings_.setup, config_,
              {.view_changed = [this](const session::SharedView& view) { return watchers_.push(view); },
               .carry_out = [this](const session::Effect& effect) { carry_out(effect); }}),
      processes_(loop),
      game_(loop, processes_, settings_.config, metrics_.dropped_output_bytes, game_events()),
      game_port_(processes_, settings_.game_port().value_or(0), Transport::either),
      console_port_(processes_, settings_.console_port().value_or(0),
                    config_.console.uses_udp() ? Transport::udp : Transport::tcp),
      port_watch_(loop, server_.access, game_port_,
                  [this](session::IpFamily processes) { fleet_->redial_over(processes); }),
      probe_(
          loop, processes_, settings_.config.health, [this] { return game_has_port(); },
          [this](bool passed) { server_.access([&](Server& server) { server.probed(passed); }); }),
      session_hook_(loop, processes_, settings_.config.game.on_session,
                    [this](const std::string& command, const discovery::Link::Respond& respond) {
                      run_command(command, respond);
                    }),
      recycler_(loop, settings_.copies_image),
      credential_process_(loop, processes_),
      welcome_wait_(loop) {
  if (const auto port = settings_.console_port()) {
    console_.emplace(loop, config_.console, *port, settings_.rcon_password, [this] { return check_console_owner(); });
  }
  if (config_.player_count.is_set()) {
    player_counter_.emplace(loop, processes_, settings_.config.player_count, [this](std::optional<int64_t> players) {
      server_.access([&](Server& server) { server.counted_players(players); });
    });
  }
  if (settings_.setup.is_sidecar) sidecar_game_.emplace(loop, config_.stop.term_timeout, sidecar_game_events());
}

Agent::~Agent() {
  if (sidecar_game_) sidecar_game_->release();  // Or the hook's thread would never end.
}

Result<> Agent::start() {
  if (Result<> opened = open_status(); !opened) return opened;
  if (Result<> opened = open_hook(); !opened) return opened;
  if (Result<> opened = open_spool(); !opened) return opened;
  // A member waits for the fleet's config, which may move the endpoint or switch it off.
  welcome_wait_.after(settings_.setup.fleet_member ? kWelcomeWait : 0ms, [this] { boot(); });
  if (settings_.setup.fleet_member) join_fleet();
  return {};
}

Result<> Agent::open_spool() {
  const config::Artifacts& artifacts = config_.artifacts;
  if (artifacts.paths.empty()) return {};
  auto spool = artifacts::Spool::open(artifacts.spool_dir);
  if (!spool) return Error{"artifacts.spoolDir: " + spool.error().message, spool.error().code};
  upload_worker_.emplace(
      loop_, std::move(*spool),
      artifacts::UploadWorker::Setup{
          .settings = artifacts,
          .game_root = config_.game.root,
          .server = settings_.setup.identity.id,
          .authorization = settings_.artifacts_authorization,
          .tls = settings_.tls,
          .own_files = settings_.own_files,
          .bucket = settings_.bucket,
          .run_credential_process = std::bind_front(&CredentialProcess::run, &credential_process_)},
      artifacts::UploadWorker::Events{.changed =
                                          [this](const std::string& id, const Json& artifact) {
                                            if (fleet_) fleet_->artifacts.changed(id, artifact);
                                          },
                                      .level =
                                          [this](uint64_t bytes, bool full) {
                                            metrics_.spool_bytes = bytes;
                                            server_.access([&](Server& server) { server.set_spool_full(full); });
                                          },
                                      .filed =
                                          [this](const AllocationId& match, const wire::MatchFile& file) {
                                            if (fleet_) fleet_->link.report_file(match, file);
                                          }});
  return upload_worker_->started();
}

void Agent::join_fleet() {
  discovery::Link::Host host{
      .access = server_.access,
      .configure = [this](const Json& agent_config) { return configure(agent_config); },
      .run_command = [this](const std::string& command,
                            const discovery::Link::Respond& respond) { run_command(command, respond); },
      .delete_artifact = [this](const std::string& id) { return delete_artifact(id); },
      .last_lines = [this] { return fleet_->game_log.last_lines(wire::kMaxCrashLines, wire::kMaxCrashBytes); },
      .welcomed =
          [this] {
            metrics_.linked = true;
            ++metrics_.link_connections;
            if (welcome_wait_.armed()) boot();
          },
      .lost = [this] { metrics_.linked = false; }};
  if (sidecar_game_) host.game_exited = [this](const ExitStatus& status) { sidecar_game_->exited(status); };
  const Task heed_node = [this] {
    if (settings_.launch_folder && settings_.launch_folder->is_asked_to_leave()) {
      server_.access([](Server& server) { std::ignore = server.leave({}); });
    }
  };
  fleet_.emplace(loop_, settings_, std::move(host), heed_node).link.start();
}

void Agent::boot() {
  welcome_wait_.cancel();
  if (const Result<> opened = open_endpoint(); !opened && !may_run_without_endpoint(opened.error())) {
    exit_status_ = 1;
    return server_.access(&Server::stop_container);
  }
  if (const Result<> opened = open_grpc(); !opened) log::error("the game runs without gRPC: ", opened.error().message);
  command_ = command_of(settings_, endpoint_ ? endpoint_->port() : 0, grpc_ ? grpc_->port() : 0);
  server_.access(&Server::boot);
  if (!settings_.setup.stops_game()) watch_game();
}

void Agent::signalled(int signal) {
  if (signal == SIGHUP || signal == SIGUSR1 || signal == SIGUSR2) return game_.forward(signal);
  log::info("received ", io::signal_name(signal));
  if (stop_signal_.empty()) stop_signal_ = io::signal_name(signal);
  if (awaits_reports_) return leave();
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
  if (!upload_worker_ || !fleet_ || !fleet_->artifacts.holds(id)) {
    return Error{"the spool has no such file", "invalid_request"};
  }
  upload_worker_->remove(id);
  return {};
}

}  // namespace fleet::agent
