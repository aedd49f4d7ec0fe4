// The commands that operators use.

#include <algorithm>
#include <ctime>

#include "base/url.h"
#include "ctl/print.h"
#include "ctl/request.h"
#include "io/process.h"
#include "net/sha256.h"

namespace fleet::ctl {

namespace {

std::string usage_of(const Json& counter) {
  return counter.is_null() ? "-" : cat(counter["count"].integer(), "/", counter["capacity"].integer());
}

std::string state_of(const Json& server) {
  return server["state"].text() + (server["reason"].is_null() ? "" : "/" + server["reason"].text());
}

std::string address_of(const Json& server) {
  const std::string& host = server["ip"].text();
  return server["port"].is_null() ? host : HostPort{host, static_cast<uint16_t>(server["port"].integer())}.str();
}

std::string describe_exit(const Json& exit) {
  if (exit.is_null()) return "-";
  const Json& how = exit["signal"].is_null() ? exit["exitCode"] : exit["signal"];
  return exit["reason"].text() + (how.is_null() ? "" : cat(" (", text_of(how), ")"));
}

std::string describe_fleet(const Json& state) {
  std::vector<Row> rows = {{"SERVER", "STATE", "PLAYERS", "SESSIONS", "ADDRESS", "LOCATION", "VERSION", "DEPLOYMENT",
                            "NODE", "LAST EXIT", "NOTE"}};
  for (const Json& server : state["servers"].items()) {
    rows.push_back({server["serverId"].text(), state_of(server), usage_of(server["counters"]["players"]),
                    usage_of(server["counters"]["sessions"]), address_of(server), text_of(server["meta"]["location"]),
                    text_of(server["version"]), text_of(server["deployment"]), text_of(server["node"]),
                    describe_exit(server["lastExit"]),
                    server[server["configError"].is_null() ? "detail" : "configError"].text()});
  }
  for (const Json& retired : state["retirements"].items()) {
    if (!retired["away"].is_true()) continue;
    const Json& until = retired["expiresAt"];
    rows.push_back({retired["serverId"].text(), "away/retired", "-", "-", "-", "-", "-", "-", "-", "-",
                    cat("it would return retired", until.is_null() ? "" : ", until " + date_of(until))});
  }
  return rows.size() > 1
             ? table(rows)
             : "No servers. Start some with `fleetctl deploy FILE`, or `fleet-agent --discovery URL -- GAME`.\n";
}

std::string describe_server(const Json& server) {
  std::vector<Row> rows = {
      {"server", server["serverId"].text()}, {"state", state_of(server)}, {"address", address_of(server)}};
  for (const char* key : {"detail", "name", "version", "deployment", "node", "configError", "agentVersion"}) {
    if (!server[key].is_null()) rows.push_back({key, text_of(server[key])});
  }
  for (const auto& [name, counter] : server["counters"].members()) {
    rows.push_back({"counter", cat(name, " ", usage_of(counter))});
  }
  for (const auto& [key, value] : server["meta"].members()) rows.push_back({"meta", cat(key, "=", value.text())});
  for (const Json& session : server["status"]["sessions"].items()) {
    rows.push_back({"session", session["allocation_id"].text()});
  }
  for (const Json& exit : server["exits"].items()) {
    rows.push_back({"exit", cat(date_of(exit["at"]), " ", describe_exit(exit), " ", exit["detail"].text())});
  }
  for (const Json& file : server["artifacts"].items()) {
    rows.push_back({"match file", cat(file["id"].text(), " ", file["name"].text(), " (", file["state"].text(), ") ",
                                      file["error"].text())});
  }
  return table(rows);
}

}  // namespace

Result<> servers(Client& client, const Options& options) {
  if (options.words.size() > 1) return usage("name one server, or none for all");
  if (options.words.empty()) return show(client.call("GET", "/v1/apps/{app}/fleet-state"), options, describe_fleet);
  return show(client.call("GET", server_path({.server = options.words.front()})), options, describe_server);
}

Result<> logs(Client& client, const Options& options) {
  return print_log(client, cat(server_path(options), "/logs?source=", options.agent_log ? "agent" : "server"), options);
}

Result<> console(Client& client, const Options& options) {
  if (options.words.empty()) return usage("give a command, as in: fleetctl console gs-1 status");
  return show(client.call("POST", server_path(options) + "/console", {{"command", join(options.words, " ")}}), options,
              [&](const Json& answer) {
                if (answer["output"].is_null()) {
                  return cat("Typed into the game's stdin. Any answer is in `fleetctl logs ", printable(options.server),
                             "`.\n");
                }
                return clean_lines(answer["output"].text());
              });
}

Result<> recycle(Client& client, const Options& options) {
  return show(client.call("POST", server_path(options) + "/recycle", {{"onlyIfIdle", !options.force}}), options,
              [&](const Json&) { return printable(options.server) + " is recycling.\n"; });
}

Result<> new_token(const Options& options) {
  constexpr std::array kScopes = {"agent", "allocate", "manage", "read", "deploy", "node", "heartbeat"};
  if (options.scopes.empty()) return usage(cat("say what it is for: --scope ", kScopeChoices));
  for (const std::string& scope : options.scopes) {
    if (std::ranges::count(kScopes, scope) == 0) return usage(cat("--scope ", scope, ": use ", kScopeChoices));
  }
  // PingCore's SDK for self-hosted servers sends no other kind.
  const std::string token = (std::ranges::count(options.scopes, "heartbeat") > 0 ? "dsc_" : "") + io::random_secret();
  Json entry{{"sha256", net::sha256_hex(token)}, {"scopes", options.scopes}};
  if (!options.token_name.empty()) entry.add("name", options.token_name);
  return show(Json{{"token", token}}.merge(entry), options, [&](const Json&) {
    return cat("The token, which is shown only now:\n  ", token,
               "\nAdd this to an app's \"tokens\" in Discovery's config:\n  ", entry.dump(), "\n");
  });
}

}  // namespace fleet::ctl
