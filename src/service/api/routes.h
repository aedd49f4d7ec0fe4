#pragma once

#include <span>

#include "service/api/api_call.h"

namespace fleet::api {

// What a request's token must be good for.
enum class Access : uint8_t {
  nothing,
  any_token,
  agent,
  allocate,
  allocate_or_player,
  manage,
  read,
  allocate_or_read,
  list,  // As the last, or nothing if the app has a public list.
  node,
  deploy,
  deploy_or_manage,
  deploy_or_read,
  heartbeat
};

bool allows(const Principal& token, Access needs);
inline bool is_for_the_public(Access needs) {
  return needs == Access::nothing || needs == Access::list || needs == Access::allocate_or_player;
}
std::string_view scopes_for(Access needs);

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
  Access needs;
  void (*handle)(const ApiCall&) = nullptr;  // Runs once our copy of the store is up to date.
  UnknownKeys keys = UnknownKeys::none;
  Special special = Special::none;
  std::string_view parameter;  // The one that a write of ours takes in its query, if any.
};

inline constexpr std::string_view kLaunchesOfNode = "/v1/apps/{app}/nodes/{id}/launches";

std::span<const Route> routes();

}  // namespace fleet::api
