// The commands of `fleetctl node` for launches of a node's own game.

#include "base/url.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

std::string launch_path(const std::string& id) { return "/v1/apps/{app}/launches/" + percent_encode(id); }

std::string describe_end(const Json& exit) {
  return cat(exit["reason"].text(), exit["exitCode"].is_null() ? "" : cat(" (", text_of(exit["exitCode"]), ")"),
             exit["detail"].is_null() ? "" : ": ", exit["detail"].text());
}

std::string describe_launches(const Json::Array& launches) {
  std::vector<Row> rows = {
      {"LAUNCH", "NODE", "STATE", "ADDRESS", "MATCH", "PHASE", "SCORE", "BACKUP", "STARTED", "EXIT"}};
  for (const Json& launch : launches) {
    const Json& score = launch["score"];
    const HostPort address{launch["address"].text(), static_cast<uint16_t>(launch["port"].integer())};
    rows.push_back({launch["launchId"].text(), launch["nodeId"].text(), launch["state"].text(),
                    launch["port"].is_null() ? "-" : address.str(), text_of(launch["matchId"]),
                    text_of(launch["phase"]),
                    score.is_null() ? "-" : cat(text_of(score["team1"]), ":", text_of(score["team2"])),
                    text_of(launch["backupRound"]), date_of(launch["createdAt"]), describe_end(launch["exit"])});
  }
  return launches.empty() ? "No launches. Start one with `fleetctl node start NODE FILE`.\n" : table(rows);
}

std::string describe_launch(const Json& launch) { return describe_launches({launch}); }

std::string describe_status(const Json& answer) {
  const Json& status = answer["status"];
  const Json& match = status["match"];
  std::vector<Row> rows = {{"map", status["map_name"].text()},
                           {"ready", text_of(status["ready"])},
                           {"players", cat(status["players"].items().size())}};
  if (!match.is_null()) {
    rows.push_back({"phase", match["phase"].text()});
    rows.push_back({"score", cat(text_of(match["team1_score"]), ":", text_of(match["team2_score"]))});
  }
  for (const Json& player : status["players"].items()) {
    if (player["name"] != "") {
      rows.push_back(
          {"player", cat(player["steam_id"].text(), " ", player["side"].text(), " ", player["name"].text())});
    }
  }
  return table(rows);
}

Result<Json> with_backup(Client& client, Json launch) {
  const std::string match = launch["match"]["match_id"].text();
  if (match.empty()) return usage("--restore needs a launch with match.match_id");
  const auto kept = client.call("GET", launch_path(match) + "/backup");
  const auto backup = kept ? Json::parse_envelope((*kept)["backup"].dump()) : kept;
  if (!backup) return backup.error();
  launch.at("match").set(
      "restore", {{"team1_side", (*backup)["team1_side"]}, {"rules", (*backup)["rules"]}, {"file", (*backup)["file"]}});
  return launch;
}

// A command that takes one launch.
struct OnLaunch {
  std::string launch;

  virtual ~OnLaunch() = default;
  virtual void declare(CommandLine& line) { line.argument("LAUNCH", launch, "Its id, or its match's"); }
};

struct StartLaunch : OnNode {
  std::string file;
  std::string id;
  bool restore = false;
  bool wait = false;

  void declare(CommandLine& line) override {
    OnNode::declare(line);
    line.argument("FILE", file, "The launch, as JSON; - for stdin");
    line.option("--id", "UUID", id, "Default: a new one");
    line.flag("--restore", restore, "Play the match on from its newest backup");
    line.flag("--wait", wait, "Wait until players can join");
  }

  Result<> run(Client& client, Output output) const {
    auto launch = read_json_file(file);
    if (launch && restore) launch = with_backup(client, *launch);
    if (!launch) return launch.error();
    auto answer =
        client.call("POST", node_path(node) + "/launches", {{"launchId", Json::or_null(id)}, {"launch", *launch}});
    if (!answer || !wait) return show(answer, output, describe_launch);
    const Result<> ready = poll(client, launch_path((*answer)["launchId"].text()), [&](const Json& now) -> Progress {
      answer = now;
      if (now["state"] == "running") return Result<>();
      if (now["state"] == "ended") return Error{"it ended before it was ready: " + describe_end(now["exit"])};
      if (now["state"] == "lost") return Error{"its node no longer has it"};
      return "waiting for it to be ready";
    });
    return ready ? show(answer, output, describe_launch) : ready;
  }
};

struct ListLaunches {
  std::vector<std::string> ids;

  void declare(CommandLine& line) { line.arguments("LAUNCH", ids, "Its id, or its match's"); }

  Result<> run(Client& client, Output output) const {
    if (ids.size() > 1) return usage("name one launch or match, or none for all");
    if (!ids.empty()) return show(client.call("GET", launch_path(ids.front())), output, describe_launch);
    return show(client.call("GET", "/v1/apps/{app}/launches"), output,
                [](const Json& all) { return describe_launches(all["launches"].items()); });
  }
};

struct StopLaunch : OnLaunch {
  Result<> run(Client& client, Output output) const {
    return show(client.call("DELETE", launch_path(launch)), output, describe_launch);
  }
};

struct LaunchStatus : OnLaunch {
  Result<> run(Client& client, Output output) const {
    return show(client.call("GET", launch_path(launch) + "/status"), output, describe_status);
  }
};

struct LaunchConsole : OnLaunch {
  std::vector<std::string> words;

  void declare(CommandLine& line) override {
    OnLaunch::declare(line);
    line.arguments("COMMAND", words, "Put -- first if it has dashes");
  }

  Result<> run(Client& client, Output output) const {
    if (words.empty()) return usage("give a command, as in: fleetctl node console LAUNCH say hello");
    return show(client.call("POST", launch_path(launch) + "/console", {{"command", join(words, " ")}}), output,
                "Sent. Any answer is in `fleetctl node logs NODE --launch LAUNCH`.\n");
  }
};

struct StartMatch : OnLaunch {
  Result<> run(Client& client, Output output) const {
    return show(client.call("POST", launch_path(launch) + "/start-match"), output, "The match is starting.\n");
  }
};

struct RestoreRound : OnLaunch {
  std::string round;

  void declare(CommandLine& line) override {
    OnLaunch::declare(line);
    line.argument("ROUND", round, "From 1");
  }

  Result<> run(Client& client, Output output) const {
    const auto answer = Body().number("round", "ROUND", round).post(client, launch_path(launch) + "/restore-round");
    return show(answer, output, "The game is loading that round.\n");
  }
};

struct PrintBackup : OnLaunch {
  Result<> run(Client& client, Output output) const {
    return show(client.call("GET", launch_path(launch) + "/backup"), output, [](const Json& kept) {
      const auto backup = Json::parse_envelope(kept["backup"].dump());  // So that it is printed in ASCII.
      return (backup ? backup->pretty() : "null") + "\n";
    });
  }
};

}  // namespace

void add_launches(CommandGroup& commands) {
  commands.add<StartLaunch>("start", "Launch its own game");
  commands.add<ListLaunches>("launches", "List the newest launches, or show one");
  commands.add<StopLaunch>("stop", "Stop a launch now, whoever plays on it");
  commands.add<LaunchStatus>("status", "Ask a launch's game how it stands");
  commands.add<LaunchConsole>("console", "Run a command in a launch's console");
  commands.add<StartMatch>("start-match", "End a match's warmup");
  commands.add<RestoreRound>("restore-round", "Play a match on from an earlier round");
  commands.add<PrintBackup>("backup", "Print a match's newest backup");
}

}  // namespace fleet::ctl
