#pragma once

#include <map>
#include <set>
#include <string>

#include "service/history/webhook.h"
#include "service/players/settings.h"
#include "service/principal.h"

namespace fleet::api {

using service::Principal;
using service::Scope;

// Discovery's config file.
struct Apps {
  std::map<std::string, Json> agent_configs;  // For every app, by its public id.
  std::map<std::string, Principal> tokens;    // By their SHA-256.
  Json locations = Json::array();             // Sorted by id.
  std::set<std::string> location_ids;
  Json kubernetes;  // As it is written.
  std::vector<history::Webhook> webhooks;
  std::map<std::string, players::Settings> players;  // For every app too.
  std::string player_secret;
  Warnings warnings;
  bool is_stale = false;  // The file has changed since, and cannot be used.
};

Result<Apps> read_apps(std::string_view text);
Apps dev_app(std::string_view token, bool has_player_secret);

}  // namespace fleet::api
