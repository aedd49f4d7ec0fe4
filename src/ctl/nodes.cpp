// fleetctl nodes and drain.

#include "ctl/print.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

constexpr auto kNodesPath = "/v1/apps/{app}/nodes";

std::string describe_nodes(const Json& answer) {
  std::vector<Row> rows = {{"NODE", "STATE", "SERVERS", "IN USE", "LOCATION", "ADDRESS", "VERSION", "NOTE"}};
  for (const Json& node : answer["nodes"].items()) {
    const bool is_empty = node["servers"].integer() == 0;
    const std::string duty = !node["draining"].is_true() ? "ready" : is_empty ? "drained" : "draining";
    std::string note = node["unavailable"].text();
    for (const auto& [hash, words] : node["downloads"].members()) {
      note += cat(note.empty() ? "" : "; ", hash.substr(0, 12), ": ", words.text());
    }
    rows.push_back({node["nodeId"].text(),
                    node["connected"].is_true() ? duty
                    : duty == "ready"           ? "away"
                                                : "away/" + duty,
                    cat(text_of(node["servers"]), "/", text_of(node["slots"])), text_of(node["inUse"]),
                    text_of(node["location"]), text_of(node["address"]), text_of(node["version"]), note});
  }
  return rows.size() > 1 ? table(rows)
                         : "No nodes. Start one with `fleet-node --discovery URL --state-dir DIR --slots N`.\n";
}

}  // namespace

Result<> nodes(Client& client, const Options& options) {
  return show(client.call("GET", kNodesPath), options, describe_nodes);
}

Result<> drain(Client& client, const Options& options) {
  if (options.undo && options.wait) return usage("--undo does not go with --wait");
  const auto answer =
      client.call(options.undo ? "DELETE" : "POST", cat(kNodesPath, "/", percent_encode(options.subject), "/drain"));
  const auto say = [&](const Json&) {
    return printable(options.subject) + (options.undo
                                             ? " takes servers again.\n"
                                             : " is draining: its servers are replaced, and finish their matches.\n");
  };
  if (Result<> shown = show(answer, options, say); !shown || !options.wait) return shown;
  return poll(client, kNodesPath, [&](const Result<Json>& now) -> Progress {
    if (!now) return now.error();
    for (const Json& node : (*now)["nodes"].items()) {
      if (node["nodeId"] != options.subject || !node["draining"].is_true()) continue;
      if (node["servers"].integer() == 0) return Result<>();
      return cat("waiting for ", text_of(node["servers"]), " servers, of which ", text_of(node["inUse"]), " are in use",
                 node["connected"].is_true() ? "" : "; the node is not connected");
    }
    return Error{"someone has ended the drain"};
  });
}

}  // namespace fleet::ctl
