#include "service/api/apps.h"

#include <algorithm>

#include "base/field.h"
#include "base/text.h"
#include "config/agent_config.h"
#include "config/config_file.h"
#include "net/sha256.h"

namespace fleet::api {

namespace {

constexpr size_t kMaxApps = 1000;
constexpr size_t kMaxTokensPerApp = 1000;
constexpr size_t kMaxLocations = 1000;
constexpr size_t kMaxWebhooksPerApp = 16;

void read_token(const Field& field, const std::string& app, Apps& apps) {
  field.allow_only({"sha256", "scopes", "name"});
  const std::string hash = lower(field["sha256"].json().text());
  if (!is_sha256(hash)) {
    field["sha256"].fail("must be 64 hex digits, as `fleetctl token new` prints them");
  }
  Principal token{.kind = Principal::Kind::token,
                  .app = app,
                  .name = field["name"].text_or(std::string(Principal::kUnnamed), 1, kMaxIdLength),
                  .credential = hash};
  for (const Field& scope : field["scopes"].items(service::kScopes.size())) {
    const bool is_both = scope.json() == "both";  // PingCore's name for these two.
    if (is_both) token.scopes.push_back(Scope::allocate);
    token.scopes.push_back(is_both ? Scope::heartbeat : scope.choice<Scope>(service::kScopes));
  }
  if (token.scopes.empty()) {
    field["scopes"].fail("must list some of agent, allocate, manage, read, deploy, node and heartbeat");
  }
  token.is_trusted =
      token.has(Scope::allocate) || !token.has(Scope::heartbeat) || !apps.players.at(app).heartbeat.is_open;
  if (!apps.tokens.emplace(hash, std::move(token)).second) field["sha256"].fail("is listed twice");
}

// A group's command is told its name and not its app, so no two have the same.
void read_machines(const Field& list, const std::string& app, Apps& apps) {
  std::set<std::string> names;
  apps.machine_groups[app] = planner::read_machine_groups(list);
  for (const auto& [other, groups] : apps.machine_groups) {
    for (const planner::MachineGroup& group : groups) {
      if (!names.insert(group.name).second) {
        list.fail(cat("has the group ", group.name, ", whose name another has too"));
      }
    }
  }
}

// So that one more token in a list does not make all that follow it differ.
Json by_name(Json app) {
  for (const char* key : {"tokens", "webhooks", "machines"}) {
    Json named = Json::object();
    for (const Json& item : app[key].items()) {
      const std::string& name = item["name"].text();
      const bool is_own = !name.empty() && named[name].is_null();
      named.set(is_own ? name : cat(name, "(", item["sha256"].text().substr(0, 8), ")"), item.without("name"));
    }
    app.set(key, std::move(named));
  }
  return app;
}

void read_app(const Field& field, Apps& apps) {
  field.allow_only({"publicId", "tokens", "agentConfig", "webhooks", "playerTokens", "heartbeat", "publicList", "files",
                    "machines"});
  const std::string& id = field["publicId"].json().text();
  if (!config::is_counter_name(id)) field["publicId"].fail(config::kCounterNameRule);
  const Json& agent_config = field["agentConfig"].json();
  if (const Result<> valid = config::validate_agent_config(agent_config); !valid) {
    field.fail("has a mistake: " + valid.error().message);
  }
  if (!apps.agent_configs.emplace(id, agent_config).second) field["publicId"].fail("is listed twice");
  apps.players[id] = players::read_settings(field);
  apps.written[id] = by_name(field.json());
  apps.file_policies[id] = files::read_policy(field["files"]);
  for (const Field& token : field["tokens"].items(kMaxTokensPerApp)) read_token(token, id, apps);
  read_machines(field["machines"], id, apps);
  std::set<std::string> names;
  for (const Field& hook : field["webhooks"].items(kMaxWebhooksPerApp)) {
    if (!names.insert(apps.webhooks.emplace_back(history::read_webhook(hook, id)).name).second) {
      hook["name"].fail("is listed twice");
    }
  }
}

Apps read_file(const Field& file) {
  Apps apps{.kubernetes = file["kubernetes"].json()};
  file.allow_only({"apps", "locations", "kubernetes"});
  for (const Field& app : file["apps"].items(kMaxApps)) read_app(app, apps);
  for (auto& [id, app] : apps.written) app.set("locations", file["locations"].json());
  if (apps.agent_configs.empty()) file["apps"].fail("must list at least one app");

  std::map<std::string, LatencyZone> locations;
  for (const Field& location : file["locations"].items(kMaxLocations)) {
    location.allow_only({"id", "name", "pingUrl", "enabled"});
    const std::string id = location["id"].text(1, kMaxIdLength);
    if (!apps.location_ids.insert(id).second) location["id"].fail("is listed twice");
    locations[id] = {.id = id,
                     .name = location["name"].text_or(id, 1, 200),
                     .ping_url = location["pingUrl"].text_or("", 1, 2000),
                     .is_enabled = location["enabled"].boolean_or(true)};
    if (const std::string& url = locations[id].ping_url;
        !url.empty() && !url.starts_with("ws://") && !url.starts_with("wss://")) {
      apps.warnings.push_back(
          cat("the pingUrl of ", id, " is not ws:// or wss://, so game clients cannot measure against it"));
    }
  }
  for (auto& [id, location] : locations) apps.locations.push_back(std::move(location));
  return apps;
}

}  // namespace

Result<Apps> read_apps(std::string_view text) {
  const auto document = config::parse_file(text);
  return document ? read_json(*document, read_file) : document.error();
}

Apps dev_app(std::string_view token, bool has_player_secret) {
  Apps apps;
  apps.agent_configs["dev"] = nullptr;
  apps.file_policies["dev"] = {};
  const std::string hash = net::sha256_hex(token);
  apps.tokens[hash] = {
      .kind = Principal::Kind::token,
      .app = "dev",
      .name = "dev",
      .credential = hash,
      .scopes = {Scope::agent, Scope::allocate, Scope::manage, Scope::deploy, Scope::node, Scope::heartbeat},
      .is_trusted = true};
  apps.players["dev"] = {.tokens = {.anonymous = has_player_secret},
                         .heartbeat = {.private_addresses = has_player_secret},
                         .has_public_list = has_player_secret};
  return apps;
}

}  // namespace fleet::api
