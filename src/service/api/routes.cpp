#include "service/api/routes.h"

#include "service/api/handlers.h"

namespace fleet::api {

namespace {

// For a read whose cost grows with the fleet. It tells its caller that cost, by which the fleet page paces itself.
template <void (*Handle)(const ApiCall&)>
void timed(const ApiCall& call) {
  ApiCall own = call;
  own.respond = [respond = call.respond, start = std::chrono::steady_clock::now()](net::HttpResponse response) {
    response.headers.emplace_back(
        "Server-Timing", cat("work;dur=", std::chrono::ceil<Millis>(std::chrono::steady_clock::now() - start).count()));
    respond(std::move(response));
  };
  Handle(own);
}

}  // namespace

bool allows(const Principal& token, Access needs) {
  const bool reads = token.has(Scope::read) || token.has(Scope::manage);
  switch (needs) {
    case Access::agent: return token.has(Scope::agent);
    case Access::allocate:
    case Access::allocate_or_player: return token.has(Scope::allocate);
    case Access::manage: return token.has(Scope::manage);
    case Access::read: return reads;
    case Access::allocate_or_read:
    case Access::list: return token.has(Scope::allocate) || reads;
    case Access::node: return token.has(Scope::node);
    case Access::deploy: return token.has(Scope::deploy);
    case Access::deploy_or_manage: return token.has(Scope::deploy) || token.has(Scope::manage);
    case Access::deploy_or_read: return token.has(Scope::deploy) || reads;
    case Access::heartbeat: return token.has(Scope::heartbeat);
    case Access::nothing:
    case Access::any_token: return true;
  }
  return false;
}

std::string_view scopes_for(Access needs) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "", "agent", "allocate", "allocate", "manage", "read or manage", "allocate, read or manage",
       "allocate, read or manage", "node", "deploy", "deploy or manage", "deploy, read or manage", "heartbeat"});
  return name_of(needs, kNames);
}

std::span<const Route> routes() {
  using enum Access;
  static const std::vector<Route> table = {
      {"POST", "/v1/apps/{app}/allocations", allocate, api::allocate, UnknownKeys::foreign},
      {"GET", "/v1/apps/{app}/allocations/{id}", allocate, get_allocation},
      {"DELETE", "/v1/apps/{app}/allocations/{id}", allocate, delete_allocation, UnknownKeys::foreign},
      {"POST", "/v1/apps/{app}/tickets", allocate_or_player, create_ticket, UnknownKeys::foreign},
      {"GET", "/v1/apps/{app}/tickets/{id}", allocate_or_player, get_ticket},
      {"DELETE", "/v1/apps/{app}/tickets/{id}", allocate_or_player, cancel_ticket, UnknownKeys::foreign},
      {"POST", "/v1/apps/{app}/quick-join", allocate_or_player, quick_join, UnknownKeys::foreign},
      {"POST", "/v1/apps/{app}/servers/{id}/reservations", allocate_or_player, reserve, UnknownKeys::foreign},
      {"GET", "/v1/apps/{app}/reservations/{id}", allocate_or_player, get_reservation},
      {"DELETE", "/v1/apps/{app}/reservations/{id}", allocate_or_player, delete_reservation, UnknownKeys::foreign},
      {"POST", "/v1/apps/{app}/servers/{id}/joinable-session", allocate, publish_joinable, UnknownKeys::foreign},
      {"GET", "/v1/apps/{app}/servers/{id}/joinable-session", allocate, get_joinable},
      {"DELETE", "/v1/apps/{app}/servers/{id}/joinable-session", allocate, withdraw_joinable, UnknownKeys::foreign},
      {"PUT", "/v1/apps/{app}/desired-capacity", allocate, set_desired_capacity, UnknownKeys::foreign},
      {"GET", "/v1/apps/{app}/fleet-state", allocate_or_read, timed<get_fleet_state>},
      {"GET", "/v1/apps/{app}/servers", list, list_servers},
      {"GET", "/v1/apps/{app}/matches", allocate_or_read, list_matches},
      {"GET", "/v1/apps/{app}/matches/{id}", allocate_or_read, get_match},
      {"GET", "/v1/apps/{app}/events", allocate_or_read, stream_events},
      {"POST", "/gameserverallocation", allocate, nullptr, UnknownKeys::foreign, Special::agones},

      {"GET", "/v1/apps/{app}/overview", read, timed<get_overview>},
      {"GET", "/v1/apps/{app}/trends", read, timed<get_trends>},
      {"GET", "/api/fleets/{app}", read, get_config},
      {"PATCH", "/api/fleets/{app}", manage, set_config, UnknownKeys::foreign},
      {"GET", "/v1/apps/{app}/servers/{id}", read, get_server},
      {"DELETE", "/v1/apps/{app}/servers/{id}", manage, forget_server},
      {"POST", "/v1/apps/{app}/servers/{id}/retire", manage, retire, UnknownKeys::ours},
      {"DELETE", "/v1/apps/{app}/servers/{id}/retire", manage, end_retirement},
      {"POST", "/v1/apps/{app}/servers/{id}/recycle", manage, recycle, UnknownKeys::ours},
      {"POST", "/v1/apps/{app}/servers/{id}/console", manage, run_command, UnknownKeys::ours},
      {"GET", "/v1/apps/{app}/servers/{id}/logs", read, stream_logs},
      {"GET", "/v1/apps/{app}/servers/{id}/resources", read, stream_resources},
      {"DELETE", "/v1/apps/{app}/servers/{id}/artifacts/{file}", manage, delete_artifact},

      {"GET", "/v1/apps/{app}/deployments", deploy_or_read, timed<list_deployments>},
      {"GET", "/v1/apps/{app}/deployments/{id}", deploy_or_read, get_deployment},
      {"PUT", "/v1/apps/{app}/deployments/{id}", deploy, put_deployment, UnknownKeys::ours, Special::none, "dryRun"},
      {"DELETE", "/v1/apps/{app}/deployments/{id}", deploy, delete_deployment},
      {"POST", "/v1/apps/{app}/deployments/{id}/rollback", deploy, roll_back, UnknownKeys::ours},
      {"POST", "/v1/apps/{app}/deployments/{id}/promote", deploy, promote, UnknownKeys::ours},
      {"PATCH", "/v1/apps/{app}/deployments/{id}/scale", deploy_or_manage, set_scale, UnknownKeys::ours},
      {"GET", "/v1/apps/{app}/nodes", deploy_or_read, timed<list_nodes>},
      {"POST", "/v1/apps/{app}/nodes/{id}/drain", manage, drain_node},
      {"DELETE", "/v1/apps/{app}/nodes/{id}/drain", manage, undrain_node},

      {"GET", "/v1/apps/{app}/nodes/{id}", deploy_or_read, get_node},
      {"PATCH", "/v1/apps/{app}/nodes/{id}/config", deploy, set_node_config, UnknownKeys::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/update", deploy, update_install, UnknownKeys::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/check-build", deploy, check_build},
      {"POST", "/v1/apps/{app}/nodes/{id}/image", deploy, switch_image, UnknownKeys::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/self-update", deploy, update_node, UnknownKeys::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/slots/{slot}/reserve", deploy_or_manage, reserve_slot},
      {"DELETE", "/v1/apps/{app}/nodes/{id}/slots/{slot}/demos/{file}", manage, delete_demo},
      {"GET", "/v1/apps/{app}/nodes/{id}/logs", read, stream_node_logs},
      {"GET", "/v1/apps/{app}/nodes/{id}/resources", read, stream_node_resources},

      {"POST", kLaunchesOfNode, manage, start_launch, UnknownKeys::ours},
      {"GET", "/v1/apps/{app}/launches", read, list_launches},
      {"GET", "/v1/apps/{app}/launches/{id}", read, get_launch},
      {"DELETE", "/v1/apps/{app}/launches/{id}", manage, stop_launch},
      {"GET", "/v1/apps/{app}/launches/{id}/status", read, get_launch_status},
      {"POST", "/v1/apps/{app}/launches/{id}/console", manage, command_launch, UnknownKeys::ours},
      {"POST", "/v1/apps/{app}/launches/{id}/start-match", manage, start_match},
      {"POST", "/v1/apps/{app}/launches/{id}/restore-round", manage, restore_round, UnknownKeys::ours},
      {"GET", "/v1/apps/{app}/launches/{id}/backup", read, get_backup},
      {"POST", wire::kNodeEventsPath, node, nullptr, UnknownKeys::foreign, Special::events},

      {"POST", "/v1/apps/{app}/player-tokens", nothing, nullptr, UnknownKeys::foreign, Special::player_token},
      {"POST", "/v1/heartbeat", heartbeat, take_heartbeat, UnknownKeys::foreign},
      {"DELETE", "/v1/servers/{id}", heartbeat, end_heartbeats, UnknownKeys::foreign},
      {"GET", "/v1/reservations/verify/{id}", heartbeat, verify_reservation},
      {"GET", "/v1/apps/{app}/matchmaking/queues", allocate_or_read, timed<inspect_queues>},
      {"GET", "/v1/apps/{app}/matchmaking/tickets", allocate_or_read, timed<inspect_tickets>},
      {"GET", "/v1/apps/{app}/matchmaking/matches", allocate_or_read, inspect_matches},
      {"GET", "/v1/apps/{app}/matchmaking-stats", allocate_or_read, get_matchmaking_stats},

      {"GET", wire::kNodeSocketPath, node, nullptr, UnknownKeys::foreign, Special::node_socket},
      {"GET", wire::kSocketPath, agent, nullptr, UnknownKeys::foreign, Special::agent_socket},
      {"GET", "/v1/ping", nothing, nullptr, UnknownKeys::foreign, Special::beacon},
      {"GET", "/health", nothing, nullptr, UnknownKeys::foreign, Special::health},
      {"GET", "/metrics", read, nullptr, UnknownKeys::foreign, Special::metrics},
      {"GET", "/api/fleets", any_token, nullptr, UnknownKeys::foreign, Special::fleets},
      {"GET", "/v1/locations", nothing, nullptr, UnknownKeys::foreign, Special::locations},
  };
  return table;
}

}  // namespace fleet::api
