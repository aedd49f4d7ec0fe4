// The agent beside a game that has a container of its own.

#include "agent/agent.h"

namespace fleet::agent {

game::SidecarGame::Events Agent::sidecar_game_events() {
  const auto exited = [this](const ExitStatus& status) {
    if (!game_running_) return begin_pods_end();
    const game::Game::Events events = game_events();
    events.exited(status);
    events.stopped();
  };
  const auto has_called = [this, seen = uint64_t{0}]() mutable {
    const uint64_t calls = metrics_.sdk_requests;
    const bool has_new_calls = calls != seen;
    seen = calls;
    return has_new_calls || (grpc_ && grpc_->has_clients()) || (endpoint_ && endpoint_->has_clients());
  };
  return {exited, has_called};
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
