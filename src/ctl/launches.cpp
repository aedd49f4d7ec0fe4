// The commands of `fleetctl node` for launches of a node's own game.

#include "base/text.h"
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

Result<> command_game(Client& client, const Options& options, const std::string& route, const Json& body,
                      const std::string& done) {
  return show(client.call("POST", launch_path(options.launch) + route, body), options,
              [&](const Json&) { return done; });
}

}  // namespace

Result<> start_launch(Client& client, const Options& options) {
  auto launch = read_json_file(options.file);
  if (launch && options.restore) launch = with_backup(client, *launch);
  if (!launch) return launch.error();
  auto answer = client.call("POST", node_path(options) + "/launches",
                            {{"launchId", Json::or_null(options.launch)}, {"launch", *launch}});
  if (!answer || !options.wait) return show(answer, options, describe_launch);
  const Result<> ready =
      poll(client, launch_path((*answer)["launchId"].text()), [&](const Result<Json>& now) -> Progress {
        if (!now) return now.error();
        answer = now;
        if ((*now)["state"] == "running") return Result<>();
        if ((*now)["state"] == "ended") return Error{"it ended before it was ready: " + describe_end((*now)["exit"])};
        if ((*now)["state"] == "lost") return Error{"its node no longer has it"};
        return "waiting for it to be ready";
      });
  return ready ? show(answer, options, describe_launch) : ready;
}

Result<> stop_launch(Client& client, const Options& options) {
  return show(client.call("DELETE", launch_path(options.launch)), options, describe_launch);
}

Result<> launches(Client& client, const Options& options) {
  if (options.words.size() > 1) return usage("name one launch or match, or none for all");
  if (!options.words.empty()) {
    return show(client.call("GET", launch_path(options.words.front())), options, describe_launch);
  }
  return show(client.call("GET", "/v1/apps/{app}/launches"), options,
              [](const Json& all) { return describe_launches(all["launches"].items()); });
}

Result<> launch_status(Client& client, const Options& options) {
  return show(client.call("GET", launch_path(options.launch) + "/status"), options, describe_status);
}

Result<> launch_console(Client& client, const Options& options) {
  if (options.words.empty()) return usage("give a command, as in: fleetctl node console LAUNCH say hello");
  return command_game(client, options, "/console", {{"command", join(options.words, " ")}},
                      "Sent. Any answer is in `fleetctl node logs NODE --launch LAUNCH`.\n");
}

Result<> start_match(Client& client, const Options& options) {
  return command_game(client, options, "/start-match", {}, "The match is starting.\n");
}

Result<> restore_round(Client& client, const Options& options) {
  const auto body = Body().number("round", "ROUND", options.round).finish();
  return body ? command_game(client, options, "/restore-round", *body, "The game is loading that round.\n")
              : body.error();
}

Result<> print_backup(Client& client, const Options& options) {
  return show(client.call("GET", launch_path(options.launch) + "/backup"), options, [](const Json& kept) {
    const auto backup = Json::parse_envelope(kept["backup"].dump());  // So that it is printed in ASCII.
    return (backup ? backup->pretty() : "null") + "\n";
  });
}

}  // namespace fleet::ctl
