// The agent beside a game that has a container of its own.

#include "agent/agent.h"
#include "wire/pod_template.h"

namespace fleet::agent {

void Agent::watch_sidecar_game() {
  game::SidecarGame::Events events;
  events.vanished = [this] { server_.access(&session::Server::game_vanished); };
  events.exited = [this](const ExitStatus& status) { game_running_ ? game_events().exited(status) : begin_pods_end(); };
  events.stopped = [this] {
    if (game_status_) game_events().stopped();
  };
  events.shows_life = [this, seen = uint64_t{0}]() mutable {
    const uint64_t calls = metrics_.sdk_requests;
    const bool has_new_calls = std::exchange(seen, calls) != calls;
    if (gamelift_ && gamelift_->has_client()) return true;
    if (has_new_calls || (grpc_ && grpc_->has_clients()) || (endpoint_ && endpoint_->has_clients())) return true;
    const auto sockets = settings_.game_port() ? game_port_.sockets() : std::nullopt;
    return sockets && !sockets->empty();
  };
  sidecar_game_.emplace(
      loop_, game::PodProcesses(wire::PodTemplate::kAgentContainer, settings_.pod_containers, settings_.spares_game),
      config_.stop.term_timeout, std::move(events));
}

void Agent::stop_loop() {
  if (!sidecar_game_) return loop_.stop();
  sidecar_game_->outlast_the_rest([this] { loop_.stop(); });
}

// Discovery repeats it until we have gone.
void Agent::hear_of_exit(const wire::GameExited& exit) {
  if (sidecar_game_->has_exited()) return;
  if (fleet_) {
    for (const std::string& line : exit.last_lines) fleet_->game_log.add(line, loop_.now());
  }
  sidecar_game_->exited(exit.status);
}

// The kubelet's signal and its hook tell of one deletion, so the second must hurry nothing.
void Agent::begin_pods_end() {
  welcome_wait_.cancel();
  sidecar_game_->pod_is_ending();
  server_.access([](session::Server& server) {
    if (!server.stopping()) server.stop_container();
  });
}

Result<> Agent::open_hook() {
  if (!settings_.hook) return {};
  const auto answer = [this](const sdk_http::Request& request) {
    if (request.target != settings_.hook->path) return sdk_http::refusal(404, "this port is the kubelet's");
    loop_.post([this] { begin_pods_end(); });
    sidecar_game_->await_release();
    return sdk_http::Response{200, "{}"};
  };
  auto server = sdk_http::ThreadedServer::open(loop_, settings_.hook->address, kStatusLimits, answer);
  if (!server) return Error{"the pod's stop hook: " + server.error().message, server.error().code};
  hook_ = std::move(*server);
  return {};
}

}  // namespace fleet::agent
