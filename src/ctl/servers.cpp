// The commands that show a server, or act on one.

#include <algorithm>
#include <set>

#include "base/url.h"
#include "ctl/evidence.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

using Ids = std::set<std::string>;

constexpr auto kFleetPath = "/v1/apps/{app}/fleet-state";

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

// A server that is disconnected counts as busy, since nobody can say whether it is in use.
Progress judge_retirement(const Json& fleet, const Ids& ids, bool exit) {
  Ids retired;
  for (const Json& retirement : fleet["retirements"].items()) retired.insert(retirement["serverId"].text());
  Ids busy;
  if (exit) std::ranges::set_intersection(ids, retired, std::inserter(busy, busy.end()));
  for (const Json& server : fleet["servers"].items()) {
    const std::string& id = server["serverId"].text();
    // A supervisor may have started a new agent under the same id.
    if (!ids.contains(id) || (exit && !retired.contains(id))) continue;
    if (!retired.contains(id)) return Error{id + " is in the fleet, and not retired any more"};
    if (server["inUse"] != false || server["reason"] == "disconnected") busy.insert(id);
  }
  if (busy.empty()) return Result<>();
  return cat("waiting for ", *busy.begin(), busy.size() > 1 ? cat(" and ", busy.size() - 1, " more") : "");
}

struct ListServers {
  std::vector<std::string> ids;

  void declare(CommandLine& line) { line.arguments("SERVER", ids, "Its id"); }

  Result<> run(Client& client, Output output) const {
    if (ids.size() > 1) return usage("name one server, or none for all");
    if (ids.empty()) return show(client.call("GET", kFleetPath), output, describe_fleet);
    return show(client.call("GET", server_path(ids.front())), output, describe_server);
  }
};

struct ServerLogs {
  std::vector<std::string> servers;
  std::string match;
  bool follow = false;
  bool agent_log = false;

  void declare(CommandLine& line) {
    line.arguments("SERVER", servers, "Its id");
    line.option("--match", "ID", match, "The log that is kept of a match, instead");
    line.flag("-f,--follow", follow, "And what it prints from now on");
    line.flag("--agent", agent_log, "The agent's log, not the game's");
  }

  Result<> run(Client& client, Output output) const {
    if (servers.size() != (match.empty() ? 1 : 0)) return usage("name one server, or a match with --match");
    if (!match.empty() && (follow || agent_log)) return usage("--follow and --agent are for a server, not for --match");
    if (!match.empty()) return print_match_log(client, match, output);
    return print_log(client, cat(server_path(servers.front()), "/logs?source=", agent_log ? "agent" : "server"), follow,
                     output);
  }
};

struct ServerConsole {
  std::string server;
  std::vector<std::string> words;

  void declare(CommandLine& line) {
    line.argument("SERVER", server, "Its id");
    line.arguments("COMMAND", words, "Put -- first if it has dashes");
  }

  Result<> run(Client& client, Output output) const {
    if (words.empty()) return usage("give a command, as in: fleetctl console gs-1 status");
    const auto answer = client.call("POST", server_path(server) + "/console", {{"command", join(words, " ")}});
    return show(answer, output, [&](const Json& reply) {
      if (!reply["output"].is_null()) return clean_lines(reply["output"].text());
      return cat("Typed into the game's stdin. Any answer is in `fleetctl logs ", printable(server), "`.\n");
    });
  }
};

// For a release, or to scale down.
struct Retire {
  std::vector<std::string> servers;
  std::string version;
  std::vector<std::string> meta;
  bool exit = false;
  bool wait = false;
  bool undo = false;

  void declare(CommandLine& line) {
    line.arguments("SERVER", servers, "Their ids");
    line.option("--game-version", "TEXT", version, "Instead: all of this version");
    line.repeated("--meta", "KEY=VALUE", meta, "Instead: all with this meta");
    line.flag("--exit", exit, "Have each agent exit once it is not in use");
    line.flag("--wait", wait, "Wait until none is in use, or with --exit until all have left");
    line.flag("--undo", undo, "Return them to rotation, even while they are away");
  }

  Result<Ids> choose(Client& client) const {
    const bool has_selector = !version.empty() || !meta.empty();
    if (has_selector == !servers.empty()) {
      return usage("name some servers, or select them with --game-version or --meta");
    }
    if (!has_selector) return Ids(servers.begin(), servers.end());

    Body flags;
    const Json wanted_meta = flags.pairs("--meta", meta, false);
    const Result<Json> fleet = flags.finish() ? client.call("GET", kFleetPath) : flags.finish();
    if (!fleet) return fleet.error();
    const auto is_selected = [&](const Json& server) {
      return (version.empty() || server["version"] == version) &&
             std::ranges::all_of(wanted_meta.members(),
                                 [&](const Json::Member& one) { return server["meta"][one.key] == one.value; });
    };
    Ids ids;
    for (const char* list : {"servers", undo ? "retirements" : "servers"}) {
      for (const Json& server : (*fleet)[list].items()) {
        if (is_selected(server)) ids.insert(server["serverId"].text());
      }
    }
    if (ids.empty()) return Error{"no server matches. `fleetctl servers` lists them."};
    return ids;
  }

  Result<> run(Client& client, Output output) const {
    if (undo && (exit || wait)) return usage("--undo goes with neither --exit nor --wait");
    const Result<Ids> ids = choose(client);
    if (!ids) return ids.error();

    const std::string_view outcome = undo   ? "is back in rotation."
                                     : exit ? "is retiring: its agent exits once it is not in use."
                                            : "is retiring: it finishes its sessions and takes nothing new.";
    size_t failures = 0;
    for (const std::string& id : *ids) {
      const auto answer =
          client.call(undo ? "DELETE" : "POST", server_path(id) + "/retire", exit ? Json{{"exit", true}} : Json());
      const Result<> shown = show(answer, output, cat(printable(id), " ", outcome, "\n"));
      if (shown) continue;
      if (ids->size() == 1) return shown.error();
      tell(cat(id, ": ", shown.error().message));
      ++failures;
    }
    if (failures > 0) return Error{cat("it failed for ", failures, " of ", ids->size(), " servers")};
    if (!wait) return {};
    return poll(client, kFleetPath, [&](const Json& fleet) { return judge_retirement(fleet, *ids, exit); });
  }
};

struct Recycle {
  std::string server;
  bool force = false;

  void declare(CommandLine& line) {
    line.argument("SERVER", server, "Its id");
    line.flag("--force", force, "Even if it is in use, which ends its matches");
  }

  Result<> run(Client& client, Output output) const {
    return show(client.call("POST", server_path(server) + "/recycle", {{"onlyIfIdle", !force}}), output,
                printable(server) + " is recycling.\n");
  }
};

}  // namespace

void add_servers(CommandGroup& commands) {
  commands.add<ListServers>("servers", "List the servers, or show one");
  commands.add<ServerLogs>("logs", "Print a server's output");
  commands.add<ServerConsole>("console", "Run a command in a server's console");
  commands.add<Retire>("retire", "Take servers out of rotation");
  commands.add<Recycle>("recycle", "Restart a server's game now, unless it is in use");
}

}  // namespace fleet::ctl
