#include "ctl/deployment_text.h"

#include <utility>

#include "base/text.h"
#include "ctl/print.h"

namespace fleet::ctl {

namespace {

std::string describe_last_failure(const Json& failure) {
  std::string text = printable(cat("At ", date_of(failure["at"]), ", ", failure["serverId"].text(),
                                   " failed to start on ", failure["node"].text(), ": ", failure["reason"].text())) +
                     "\n";
  for (const Json& line : failure["lastLines"].items()) text += cat("  | ", printable(line.text()), "\n");
  return text;
}

std::string describe_usage(const Json& deployment) {
  const auto change = [](const Json& percent) {
    return percent.is_null() ? "" : cat(" (", percent.number() < 0 ? "" : "+", text_of(percent), "%)");
  };
  std::vector<Row> rows = {{"REVISION", "VERSION", "MATCHES", "CORES A PLAYER", "MEMORY MB", "COMPARED WITH"}};
  for (const Json& one : deployment["revisions"].items()) {
    const Json& usage = one["usage"];
    if (usage.is_null()) continue;
    rows.push_back({text_of(one["revision"]), text_of(one["version"]), text_of(usage["matches"]),
                    text_of(usage["cpuPerPlayer"]) + change(usage["cpuChangePercent"]),
                    text_of(usage["peakMemoryMb"]) + change(usage["memoryChangePercent"]),
                    text_of(usage["comparedWith"])});
  }
  return rows.size() > 1 ? "\n" + table(rows) : "";
}

}  // namespace

std::string name_revision(const Json& one) {
  return printable(cat("revision ", one["revision"].integer(), " (", text_of(one["version"]), ")"));
}

// The cause of the last failure can be long, so it is given once, or not at all if the caller shows that failure.
std::string conditions_of(const Json& deployment, bool has_shown_cause) {
  std::vector<std::string> words;
  if (!deployment["failure"].is_null()) words.push_back(deployment["failure"].text());
  for (const Json& one : deployment["waitingFor"].items()) words.push_back(one.text());
  const std::string cause = ": " + deployment["lastFailure"]["reason"].text();
  for (std::string& one : words) {
    if (one.ends_with(cause) && std::exchange(has_shown_cause, true)) one.resize(one.size() - cause.size());
  }
  return join(words, "; ");
}

int64_t count_servers(const Json& deployment, const char* key, const std::function<bool(const Json&)>& is_meant) {
  int64_t count = 0;
  for (const Json& servers : deployment["servers"].items()) {
    count += !is_meant || is_meant(servers) ? servers[key].integer() : 0;
  }
  return count;
}

std::string describe_rollback(const Json& deployment) {
  const Json& from = deployment["rolledBackFrom"];
  return cat(name_revision(from), " was rolled back: ", from["reason"].text());
}

std::string describe_deployments(const Json& answer) {
  std::vector<Row> rows = {
      {"DEPLOYMENT", "REVISION", "VERSION", "STATE", "STARTING", "READY", "IN USE", "LEAVING", "NOTE"}};
  for (const Json& one : answer["deployments"].items()) {
    Row& row = rows.emplace_back(
        Row{one["name"].text(), text_of(one["revision"]), one["version"].text(), one["state"].text()});
    for (const char* key : {"starting", "ready", "inUse", "leaving"}) row.push_back(cat(count_servers(one, key)));
    row.push_back(conditions_of(one).empty() && !one["rolledBackFrom"].is_null() ? describe_rollback(one)
                                                                                 : conditions_of(one));
  }
  return rows.size() > 1 ? table(rows) : "No deployments. Make one with `fleetctl deploy FILE`.\n";
}

std::string describe_manual_scale(const Json& answer) {
  std::vector<std::string> values;
  for (const auto& [path, value] : answer["manualScale"].members()) {
    if (!value.is_null()) values.push_back(cat(path, " ", text_of(value)));
  }
  return printable(cat("A manual scale is in force (", join(values, ", "), "), until a file brings another scale."));
}

std::string describe_difference(const Json& edit) {
  std::string text;
  for (const auto& [path, after] : edit["after"].members()) {
    if (path == "revision" || path == "state") continue;
    const Json& before = edit["before"][path];
    if (!before.is_null()) text += printable(cat("- ", path, ": ", text_of(before))) + "\n";
    if (!after.is_null()) text += printable(cat("+ ", path, ": ", text_of(after))) + "\n";
  }
  return text;
}

std::string describe_deployment(const Json& deployment) {
  std::vector<Row> facts = {{"deployment", deployment["name"].text()},
                            {"state", cat(name_revision(deployment), ", ", deployment["state"].text())}};
  if (!deployment["rolledBackFrom"].is_null()) facts.push_back({"rollback", describe_rollback(deployment)});
  if (const Json& previous = deployment["previous"]; !previous.is_null()) {
    facts.push_back({"previous", cat(name_revision(previous), ", kept until ", date_of(previous["until"]))});
  }
  if (const std::string words = conditions_of(deployment, true); !words.empty()) facts.push_back({"note", words});
  if (!deployment["manualScale"].is_null()) facts.push_back({"note", describe_manual_scale(deployment)});
  for (const Json& place : deployment["locations"].items()) {
    const Json& scale = place["scale"];
    facts.push_back(
        {place["location"].is_null() ? "scale" : place["location"].text(),
         cat("ready ", text_of(scale["ready"]), scale["counter"].is_null() ? "" : " in " + scale["counter"].text(),
             ", min ", text_of(scale["min"]), ", max ", text_of(scale["max"]), ": ", text_of(place["wanted"]),
             " wanted, ", text_of(place["waiting"]), " matches waiting")});
    if (!place["scheduleEntry"].is_null()) {
      facts.push_back({"", cat("by schedule[", text_of(place["scheduleEntry"]), "]")});
    }
    if (!place["bufferReason"].is_null()) {
      facts.push_back({"", cat("it keeps ", text_of(place["buffer"]), " ready: ", place["bufferReason"].text())});
    }
  }
  std::vector<Row> servers = {
      {"REVISION", "VERSION", "LOCATION", "STARTING", "READY", "IN USE", "OUT OF ROTATION", "LEAVING"}};
  for (const Json& one : deployment["servers"].items()) {
    Row& row = servers.emplace_back();
    for (const char* key :
         {"revision", "version", "location", "starting", "ready", "inUse", "outOfRotation", "leaving"}) {
      row.push_back(text_of(one[key]));
    }
  }
  const Json& failure = deployment["lastFailure"];
  return cat(table(facts), servers.size() > 1 ? "\n" + table(servers) : "", describe_usage(deployment),
             failure.is_null() ? "" : "\n" + describe_last_failure(failure));
}

std::string describe_progress(const Json& deployment) {
  const auto up = [&](bool of_target) {
    const auto is_meant = [&](const Json& servers) {
      return (servers["revision"] == deployment["revision"]) == of_target;
    };
    return count_servers(deployment, "ready", is_meant) + count_servers(deployment, "inUse", is_meant);
  };
  const std::string words = conditions_of(deployment);
  return cat(deployment["state"].text(), ": ", up(true), " new and ", up(false), " old servers are up",
             words.empty() ? "" : "; ", words);
}

}  // namespace fleet::ctl
