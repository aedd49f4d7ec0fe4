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
constexpr size_t kMaxCertificateFilesPerApp = 100;

// Or whoever sent a certificate's own bytes as a bearer token would be its owner.
std::string credential_for(std::string_view fingerprint) { return cat(fingerprint, " (certificate)"); }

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
  for (const char* key : {"tokens", "webhooks", "machines", "clientCertificates"}) {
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
                    "machines", "clientCertificates"});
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
  for (const Field& one : field["clientCertificates"].items(kMaxCertificateFilesPerApp)) {
    one.allow_only({"name", "file"});
    apps.certificate_files.push_back(
        {id, one["name"].text(1, kMaxIdLength), one["file"].text(1, config::kMaxTextLength)});
  }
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

Result<> Apps::load_certificates() {
  for (const CertificateFile& file : certificate_files) {
    const auto fingerprints = authorities.add_file(file.path);
    if (!fingerprints) return Error{cat("client certificate ", file.name, ": ", fingerprints.error().message)};
    for (const std::string& fingerprint : *fingerprints) {
      const Principal backend{.kind = Principal::Kind::token,
                              .app = file.app,
                              .name = file.name,
                              .credential = credential_for(fingerprint),
                              .scopes = {Scope::allocate},
                              .is_trusted = true,
                              .has_certificate = true};
      const Principal& listed = tokens.emplace(backend.credential, backend).first->second;
      if (listed.app != file.app) {
        return Error{cat(file.path, " has a certificate that both ", listed.app, " and ", file.app,
                         " list, so it would not say for which app a call is")};
      }
    }
  }
  return {};
}

Result<const Principal*> Apps::identify(std::string_view bearer, const net::CertificateChain& chain) const {
  if (!bearer.empty() || chain.empty()) {
    const auto token = bearer.empty() ? tokens.end() : tokens.find(net::sha256_hex(bearer));
    if (token != tokens.end()) return &token->second;
    return Error{R"(send a known token as "Authorization: Bearer TOKEN", or a client certificate)", "unauthenticated"};
  }
  const auto voucher = authorities.find_voucher(chain);
  if (!voucher) return Error{voucher.error().message, "unauthenticated"};
  return &tokens.at(credential_for(*voucher));
}

Result<Apps> dev_app(const std::string& id, std::string_view token, bool has_player_secret) {
  if (!config::is_counter_name(id)) return Error{cat("the app's id ", config::kCounterNameRule)};
  Apps apps;
  apps.agent_configs[id] = nullptr;
  apps.file_policies[id] = {};
  const std::string hash = net::sha256_hex(token);
  apps.tokens[hash] = {
      .kind = Principal::Kind::token,
      .app = id,
      .name = "dev",
      .credential = hash,
      .scopes = {Scope::agent, Scope::allocate, Scope::manage, Scope::deploy, Scope::node, Scope::heartbeat},
      .is_trusted = true};
  apps.players[id] = {.tokens = {.anonymous = has_player_secret},
                      .heartbeat = {.private_addresses = has_player_secret},
                      .has_public_list = has_player_secret};
  return apps;
}

}  // namespace fleet::api
