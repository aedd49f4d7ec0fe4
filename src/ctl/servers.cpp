// The commands that show a server, or act on one.

#include "base/url.h"
#include "ctl/print.h"
#include "ctl/request.h"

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

struct ListServers {
  std::vector<std::string> ids;

  void declare(CommandLine& line) { line.arguments("SERVER", ids, "Its id"); }

  Result<> run(Client& client, Output output) const {
    if (ids.size() > 1) return usage("name one server, or none for all");
    if (ids.empty()) return show(client.call("GET", "/v1/apps/{app}/fleet-state"), output, describe_fleet);
    return show(client.call("GET", server_path(ids.front())), output, describe_server);
  }
};

struct ServerLogs {
  std::string server;
  bool follow = false;
  bool agent_log = false;

  void declare(CommandLine& line) {
    line.argument("SERVER", server, "Its id");
    line.flag("-f,--follow", follow, "And what it prints from now on");
    line.flag("--agent", agent_log, "The agent's log, not the game's");
  }

  Result<> run(Client& client, Output output) const {
    return print_log(client, cat(server_path(server), "/logs?source=", agent_log ? "agent" : "server"), follow, output);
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
    return show(client.call("POST", server_path(server) + "/console", {{"command", join(words, " ")}}), output,
                [&](const Json& answer) {
                  if (answer["output"].is_null()) {
                    return cat("Typed into the game's stdin. Any answer is in `fleetctl logs ", printable(server),
                               "`.\n");
                  }
                  return clean_lines(answer["output"].text());
                });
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
                [&](const Json&) { return printable(server) + " is recycling.\n"; });
  }
};

}  // namespace

void add_servers(CommandGroup& commands) {
  commands.add<ListServers>("servers", "List the servers, or show one");
  commands.add<ServerLogs>("logs", "Print a server's output");
  commands.add<ServerConsole>("console", "Run a command in a server's console");
  add_retire(commands);
  commands.add<Recycle>("recycle", "Restart a server's game now, unless it is in use");
}

}  // namespace fleet::ctl
