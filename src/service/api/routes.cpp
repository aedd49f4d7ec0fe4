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

std::span<const Route> routes() {
  using namespace may;
  static const std::vector<Route> table = {
      {"POST", "/v1/apps/{app}/allocations", kAllocate, allocate, Body::foreign},
      {"GET", "/v1/apps/{app}/allocations/{id}", kAllocate, get_allocation},
      {"DELETE", "/v1/apps/{app}/allocations/{id}", kAllocate, delete_allocation, Body::foreign},
      {"POST", "/v1/apps/{app}/tickets", kAllocateOrPlay, create_ticket, Body::foreign},
      {"GET", "/v1/apps/{app}/tickets/{id}", kAllocateOrPlay, get_ticket},
      {"DELETE", "/v1/apps/{app}/tickets/{id}", kAllocateOrPlay, cancel_ticket, Body::foreign},
      {"POST", "/v1/apps/{app}/quick-join", kAllocateOrPlay, quick_join, Body::foreign},
      {"POST", "/v1/apps/{app}/servers/{id}/reservations", kAllocateOrPlay, reserve, Body::foreign},
      {"GET", "/v1/apps/{app}/reservations/{id}", kAllocateOrPlay, get_reservation},
      {"DELETE", "/v1/apps/{app}/reservations/{id}", kAllocateOrPlay, delete_reservation, Body::foreign},
      {"POST", "/v1/apps/{app}/servers/{id}/joinable-session", kAllocate, publish_joinable, Body::foreign},
      {"GET", "/v1/apps/{app}/servers/{id}/joinable-session", kAllocate, get_joinable},
      {"DELETE", "/v1/apps/{app}/servers/{id}/joinable-session", kAllocate, withdraw_joinable, Body::foreign},
      {"PUT", "/v1/apps/{app}/desired-capacity", kAllocate, set_desired_capacity, Body::foreign},
      {"GET", "/v1/apps/{app}/fleet-state", kAllocateOrRead, timed<get_fleet_state>},
      {"GET", "/v1/apps/{app}/servers", kList, list_servers},
      {"GET", "/v1/apps/{app}/matches", kAllocateOrRead, list_matches},
      {"GET", "/v1/apps/{app}/matches/{id}", kAllocateOrRead, get_match},
      {"GET", "/v1/apps/{app}/events", kAllocateOrRead, stream_events},
      {"POST", "/gameserverallocation", kAllocate, allocate_as_agones, Body::unread},

      {"GET", "/v1/apps/{app}/overview", kRead, timed<get_overview>},
      {"GET", "/v1/apps/{app}/trends", kRead, timed<get_trends>},
      {"GET", "/api/fleets/{app}", kRead, get_config},
      {"PATCH", "/api/fleets/{app}", kManage, set_config, Body::foreign},
      {"GET", "/v1/apps/{app}/servers/{id}", kRead, get_server},
      {"DELETE", "/v1/apps/{app}/servers/{id}", kManage, forget_server},
      {"POST", "/v1/apps/{app}/servers/{id}/retire", kManage, retire, Body::ours},
      {"DELETE", "/v1/apps/{app}/servers/{id}/retire", kManage, end_retirement},
      {"POST", "/v1/apps/{app}/servers/{id}/recycle", kManage, recycle, Body::ours},
      {"POST", "/v1/apps/{app}/servers/{id}/console", kManage, run_command, Body::ours},
      {"GET", "/v1/apps/{app}/servers/{id}/logs", kRead, stream_logs},
      {"GET", "/v1/apps/{app}/servers/{id}/resources", kRead, stream_resources},
      {"DELETE", "/v1/apps/{app}/servers/{id}/artifacts/{file}", kManage, delete_artifact},

      {"GET", "/v1/apps/{app}/deployments", kDeployOrRead, timed<list_deployments>},
      {"GET", "/v1/apps/{app}/deployments/{id}", kDeployOrRead, get_deployment},
      {"PUT", "/v1/apps/{app}/deployments/{id}", kDeploy, put_deployment, Body::ours, "dryRun"},
      {"DELETE", "/v1/apps/{app}/deployments/{id}", kDeploy, delete_deployment},
      {"POST", "/v1/apps/{app}/deployments/{id}/rollback", kDeploy, roll_back, Body::ours},
      {"POST", "/v1/apps/{app}/deployments/{id}/promote", kDeploy, promote, Body::ours},
      {"PATCH", "/v1/apps/{app}/deployments/{id}/scale", kDeployOrManage, set_scale, Body::ours},
      {"GET", "/v1/apps/{app}/nodes", kDeployOrRead, timed<list_nodes>},
      {"POST", "/v1/apps/{app}/nodes/{id}/drain", kManage, drain_node},
      {"DELETE", "/v1/apps/{app}/nodes/{id}/drain", kManage, undrain_node},

      {"GET", "/v1/apps/{app}/nodes/{id}", kDeployOrRead, get_node},
      {"PATCH", "/v1/apps/{app}/nodes/{id}/config", kDeploy, set_node_config, Body::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/update", kDeploy, update_install, Body::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/check-build", kDeploy, check_build},
      {"POST", "/v1/apps/{app}/nodes/{id}/image", kDeploy, switch_image, Body::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/self-update", kDeploy, update_node, Body::ours},
      {"POST", "/v1/apps/{app}/nodes/{id}/slots/{slot}/reserve", kDeployOrManage, reserve_slot},
      {"DELETE", "/v1/apps/{app}/nodes/{id}/slots/{slot}/demos/{file}", kManage, delete_demo},
      {"GET", "/v1/apps/{app}/nodes/{id}/logs", kRead, stream_node_logs},
      {"GET", "/v1/apps/{app}/nodes/{id}/resources", kRead, stream_node_resources},

      {"POST", "/v1/apps/{app}/nodes/{id}/launches", kManage, start_launch, Body::ours, "", wire::kMaxPostBytes},
      {"GET", "/v1/apps/{app}/launches", kRead, list_launches},
      {"GET", "/v1/apps/{app}/launches/{id}", kRead, get_launch},
      {"DELETE", "/v1/apps/{app}/launches/{id}", kManage, stop_launch},
      {"GET", "/v1/apps/{app}/launches/{id}/status", kRead, get_launch_status},
      {"POST", "/v1/apps/{app}/launches/{id}/console", kManage, command_launch, Body::ours},
      {"POST", "/v1/apps/{app}/launches/{id}/start-match", kManage, start_match},
      {"POST", "/v1/apps/{app}/launches/{id}/restore-round", kManage, restore_round, Body::ours},
      {"GET", "/v1/apps/{app}/launches/{id}/backup", kRead, get_backup},
      {"POST", wire::kNodeEventsPath, kNode, take_events, Body::unread, "", wire::kMaxPostBytes},

      {"POST", "/v1/apps/{app}/player-tokens", kAnyone, issue_player_token, Body::unread},
      {"POST", "/v1/heartbeat", kHeartbeat, take_heartbeat, Body::heartbeat},
      {"DELETE", "/v1/servers/{id}", kHeartbeat, end_heartbeats, Body::foreign},
      {"GET", "/v1/reservations/verify/{id}", kHeartbeat, verify_reservation},
      {"GET", "/v1/apps/{app}/matchmaking/queues", kAllocateOrRead, timed<inspect_queues>},
      {"GET", "/v1/apps/{app}/matchmaking/tickets", kAllocateOrRead, timed<inspect_tickets>},
      {"GET", "/v1/apps/{app}/matchmaking/matches", kAllocateOrRead, inspect_matches},
      {"GET", "/v1/apps/{app}/matchmaking-stats", kAllocateOrRead, get_matchmaking_stats},

      {"GET", wire::kNodeSocketPath, kNode, accept_node, Body::unread},
      {"GET", wire::kSocketPath, kAgent, accept_agent, Body::unread},
      {"GET", "/v1/ping", kAnyone, accept_beacon, Body::unread},
      {"GET", "/health", kAnyone, get_health, Body::unread},
      {"GET", "/metrics", kRead, get_metrics, Body::unread},
      {"GET", "/api/fleets", kAnyToken, list_fleets, Body::unread},
      {"GET", "/v1/locations", kAnyone, list_locations, Body::unread},
  };
  return table;
}

}  // namespace fleet::api
