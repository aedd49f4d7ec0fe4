#pragma once

#include <span>

#include "service/api/call.h"

namespace fleet::api {

// What a request's token must be good for.
enum class Needs : uint8_t {
  nothing,
  any_token,
  agent,
  allocate,
  allocate_or_player,
  manage,
  read,
  allocate_or_read,
  inspect,
  node,
  deploy,
  deploy_or_manage,
  deploy_or_read,
  heartbeat
};

// An open app's heartbeat token ships in its game.
bool allows(const Token& token, Needs needs, bool app_is_open);
std::string_view scopes_for(Needs needs);

// The routes that the front door sees to itself, at once.
enum class Special : uint8_t {
  none,
  agones,
  events,
  node_socket,
  agent_socket,
  beacon,
  health,
  metrics,
  fleets,
  locations,
  player_token
};

struct Route {
  std::string_view method;
  std::string_view pattern;
  Needs needs;
  void (*handle)(const Call&) = nullptr;  // Runs once our copy of the store is up to date.
  Special special = Special::none;
};

inline constexpr std::string_view kLaunchesOfNode = "/v1/apps/{app}/nodes/{id}/launches";

std::span<const Route> routes();

}  // namespace fleet::api
