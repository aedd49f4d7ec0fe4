// Matches that have been, and events.

#include <set>

#include "ctl/evidence.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

// A match that names nobody may well have had players.
std::string players_in(const Json& match) {
  size_t players = 0;
  for (const Json& entry : match["roster"].items()) players += std::max<int64_t>(entry["partySize"].integer(), 1);
  std::set<std::string> played;
  for (const Json& visit : match["played"].items()) played.insert(visit["playerId"].text());
  if (!played.empty()) players = played.size();
  return players == 0 ? "-" : cat(players);
}

std::string length_of(const Json& match) {
  if (match["endedAt"].is_null()) return "-";
  const int64_t seconds = (match["endedAt"].integer() - match["startedAt"].integer()) / 1000;
  return cat(seconds / 60, "m", seconds % 60, "s");
}

void add_evidence(const Json& match, std::vector<Row>& rows) {
  for (const Json& visit : match["played"].items()) {
    rows.push_back({"played", cat(visit["playerId"].text(), ", from ", date_of(visit["joinedAt"]),
                                  visit["leftAt"].is_null() ? "" : " to " + date_of(visit["leftAt"]))});
  }
  if (const Json& usage = match["usage"]; !usage["cpuSeconds"].is_null()) {
    rows.push_back(
        {"usage", cat(text_of(usage["cpuSeconds"]), " s of CPU, and at most ", text_of(usage["peakMemoryMb"]), " MB")});
  }
  if (!match["verdict"].is_null()) rows.push_back({"verdict", match["verdict"].text()});
  for (const auto& [kind, kept] : match["kept"].members()) {
    if (kept.is_null()) continue;
    const std::string size =
        cat(size_in_words(kept["size"].integer()), kept["uploaded"].is_true() ? "" : " (not uploaded)");
    rows.push_back({kind, kept["problem"].is_null() ? size : "not kept: " + kept["problem"].text()});
  }
}

std::string describe_match(const Json& match) {
  std::vector<Row> rows;
  for (const char* key :
       {"allocationId", "outcome", "serverId", "node", "deployment", "version", "location", "result"}) {
    rows.push_back({key, text_of(match[key])});
  }
  rows.push_back({"started", date_of(match["startedAt"])});
  rows.push_back({"length", length_of(match)});
  if (const Json& exit = match["exit"]; !exit.is_null()) {
    rows.push_back(
        {"exit", cat(exit["reason"].text(), ", ", text_of(exit[exit["signal"].is_null() ? "exitCode" : "signal"]))});
  }
  for (const Json& entry : match["roster"].items()) {
    const Json& who = entry[!entry["playerIds"].is_null()  ? "playerIds"
                            : !entry["playerId"].is_null() ? "playerId"
                                                           : "ticketId"];
    rows.push_back({"roster", cat(text_of(who), entry["team"].is_null() ? "" : ", team " + text_of(entry["team"]))});
  }
  for (const Json& file : match["files"].items()) {
    rows.push_back({"file", cat(text_of(file[file["url"].is_null() ? "name" : "url"]),
                                file["uploaded"].is_true() ? "" : " (not uploaded)")});
  }
  add_evidence(match, rows);
  std::string text = table(rows) + describe_samples(match);
  if (!match["lastLines"].items().empty()) text += "\n";
  for (const Json& line : match["lastLines"].items()) text += cat("| ", printable(line.text()), "\n");
  return text;
}

std::string describe_matches(const Json& page) {
  std::vector<Row> rows{{"MATCH", "STARTED", "LENGTH", "OUTCOME", "SERVER", "VERSION", "PLAYERS", "TROUBLE"}};
  for (const Json& match : page["matches"].items()) {
    rows.push_back({text_of(match["allocationId"]), date_of(match["startedAt"]), length_of(match),
                    text_of(match["outcome"]), text_of(match["serverId"]), text_of(match["version"]), players_in(match),
                    text_of(match["trouble"])});
  }
  if (!page["next"].is_null()) tell("for older ones, add --cursor " + page["next"].text());
  return table(rows);
}

std::string query_of(const std::map<std::string, std::string>& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    if (!value.empty()) query += cat(query.empty() ? "?" : "&", name, "=", percent_encode(value));
  }
  return query;
}

Result<std::map<std::string, std::string>> with_times_read(std::map<std::string, std::string> query) {
  constexpr size_t kDigitsOfEpochSeconds = 10;
  for (const char* name : {"since", "until"}) {
    std::string& value = query[name];
    if (value.empty() || (parse_integer(value) && value.size() != kDigitsOfEpochSeconds)) continue;
    const auto time = parse_rfc3339(value);
    if (!time) return usage(cat("--", name, " must be a time such as 2026-12-01T03:00:00Z, or epoch milliseconds"));
    value = cat(epoch_ms(*time));
  }
  if (!query["until"].empty() && parse_integer(query["since"]) > parse_integer(query["until"])) {
    return usage("--since is after --until");
  }
  return query;
}

struct ListMatches {
  std::optional<CommandLine> typed;
  std::vector<std::string> ids;
  std::string folder;
  std::map<std::string, std::string> query;

  void declare(CommandLine& line) {
    typed = line;
    line.arguments("MATCH", ids, "Its allocation id");
    line.option("--server", "ID", query["server"], "Only those on this server");
    line.option("--deployment", "NAME", query["deployment"], "Only this deployment's");
    line.option("--player", "ID", query["player"], "Only those with this player in the roster");
    line.option("--played", "ID", query["played"], "Only those in which the game saw this player");
    line.option("--trouble", "NAME", query["trouble"],
                "any, out_of_memory, starved, thread_full, dropped_packets or leak");
    line.option("--outcome", "NAME", query["outcome"], "running, completed, empty, stopped, crashed or lost");
    line.option("--since", "TIME", query["since"],
                "Only those that started from then: RFC 3339, or epoch milliseconds");
    line.option("--until", "TIME", query["until"], "And before then");
    line.option("--limit", "N", query["limit"], "Default 50, up to 200");
    line.option("--cursor", "TEXT", query["cursor"], "The page after an earlier one");
    line.option("--save", "DIR", folder, "Write the match's record, its log and its core there");
  }

  Result<> run(Client& client, Output output) const {
    if (ids.size() > 1) return usage("name one match, or none for a list");
    // A script whose variable is unset must not be given everyone's matches. With no cursor, it is at the first page.
    for (const auto& [name, value] : query) {
      if (value.empty() && name != "cursor" && typed->has("--" + name)) return usage(cat("--", name, " is empty"));
    }
    if (folder.empty() && typed->has("--save")) return usage("--save is empty");
    if (!ids.empty()) {
      const Result<Json> match = client.call("GET", match_path(ids.front()));
      return match && !folder.empty() ? save_match(client, *match, folder) : show(match, output, describe_match);
    }
    if (!folder.empty()) return usage("name the match to save");
    const auto parameters = with_times_read(query);
    if (!parameters) return parameters.error();
    return show(client.call("GET", "/v1/apps/{app}/matches" + query_of(*parameters)), output, describe_matches);
  }
};

struct ListEvents {
  bool follow = false;
  std::map<std::string, std::string> query;

  void declare(CommandLine& line) {
    line.flag("-f,--follow", follow, "Those from now on, or from --after");
    line.option("--after", "CURSOR", query["after"], "An event's cursor, or oldest");
    line.option("--types", "LIST", query["types"], "Such as match.ended,server.*");
  }

  Result<> run(Client& client, Output output) const {
    std::map<std::string, std::string> parameters = query;
    if (!follow) parameters["follow"] = "false";
    if (!follow && parameters["after"].empty()) parameters["after"] = "oldest";
    return client.read_lines("/v1/apps/{app}/events" + query_of(parameters), [&](const Json& event) {
      if (event["type"] == "position") return;
      print(cat(output.json
                    ? event.dump()
                    : printable(cat(event["timestamp"].text(), "  ", event["type"].text(), "  ", event["data"].dump())),
                "\n"));
    });
  }
};

}  // namespace

void add_history(CommandGroup& commands) {
  commands.add<ListMatches>("matches", "List running and past matches, or show one");
  commands.add<ListEvents>("events", "Print the events that are kept, or those to come");
}

}  // namespace fleet::ctl
