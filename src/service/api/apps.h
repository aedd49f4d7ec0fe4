#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>

#include "service/history/webhook.h"

namespace fleet::api {

enum class Scope : uint8_t { agent, allocate, manage, read, deploy, node };
inline constexpr std::array<std::string_view, 6> kScopes = {"agent", "allocate", "manage", "read", "deploy", "node"};

struct Token {
  std::string app;
  std::vector<Scope> scopes;
  std::string name;  // For logs and metrics.

  bool has(Scope scope) const { return std::ranges::count(scopes, scope) > 0; }
};

// Discovery's config file.
struct Apps {
  std::map<std::string, Json> agent_configs;  // For every app, by its public id.
  std::map<std::string, Token> tokens;        // By their SHA-256.
  Json locations = Json::array();             // Sorted by id.
  std::set<std::string> location_ids;
  Json kubernetes;  // As it is written.
  std::vector<history::Webhook> webhooks;
};

Result<Apps> read_apps(std::string_view text);
Apps dev_app(std::string_view token);

}  // namespace fleet::api
