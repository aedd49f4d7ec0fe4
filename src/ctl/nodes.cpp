// fleetctl nodes, node show and drain.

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

std::string describe_work(const Json& work, const char* subject) {
  const Json& stage = work["outcome"].is_null() ? work["step"] : work["outcome"];
  return cat(work[subject].text(), ": ", stage.is_null() ? "running" : stage.text(), " ", work["detail"].text());
}

std::string describe_demo(const Json& demo) {
  const std::string doing = demo["recording"].is_true()   ? "recording"
                            : demo["uploading"].is_true() ? cat("uploading, at ", demo["sent_bytes"].integer())
                                                          : demo["upload_error"].text();
  return cat(demo["slot_id"].text(), " ", demo["file_name"].text(), " (", demo["size_bytes"].integer(), " bytes) ",
             doing);
}

std::string describe_node(const Json& node) {
  std::string summary = describe_nodes({{"nodes", Json::array().push(node)}});
  const Json& report = node["report"];
  if (report.is_null()) return summary;
  const Json& game = report["cs2"];
  std::vector<Row> rows = {{"build", text_of(game["build_id"])},
                           {"latest build", text_of(game["latest_build_id"])},
                           {"image", text_of(game["image"])}};
  if (!game["update"].is_null()) rows.push_back({"update", describe_work(game["update"], "id")});
  if (!game["image_update"].is_null()) rows.push_back({"image switch", describe_work(game["image_update"], "image")});
  if (!report["agent_update"].is_null()) {
    rows.push_back({"self-update", describe_work(report["agent_update"], "image")});
  }
  if (const Json& stuck = report["event_backlog"]; !stuck["reason"].is_null()) {
    rows.push_back({"stuck events", cat(stuck["event_count"].integer(), ": ", stuck["reason"].text())});
  }
  for (const Json& demo : report["demos"].items()) rows.push_back({"demo", describe_demo(demo)});

  std::vector<Row> slots = {{"SLOT", "PORT", "STATE", "LAUNCH", "MATCH", "DEPLOYMENT"}};
  for (const Json& slot : report["slot_status"].items()) {
    slots.push_back({slot["slot_id"].text(),
                     text_of(report["config"]["slots"].find("id", slot["slot_id"].text())["port"]),
                     slot["reserved"].is_true() ? "reserved" : slot["state"].text(), text_of(slot["allocation_id"]),
                     text_of(slot["match_id"]), slot["fleet"]["deployment"].text()});
  }
  return cat(summary, "\n", table(rows), "\n", table(slots));
}

struct ListNodes {
  static Result<> run(Client& client, Output output) {
    return show(client.call("GET", kNodesPath), output, describe_nodes);
  }
};

struct Drain {
  std::string name;
  bool wait = false;
  bool undo = false;

  void declare(CommandLine& line) {
    line.argument("NODE", name, "Its name");
    line.flag("--wait", wait, "Wait until it has no server");
    line.flag("--undo", undo, "Let it take servers again");
  }

  Result<> run(Client& client, Output output) const {
    if (undo && wait) return usage("--undo does not go with --wait");
    const auto answer = client.call(undo ? "DELETE" : "POST", node_path(name) + "/drain");
    const auto say = [&](const Json&) {
      return printable(name) +
             (undo ? " takes servers again.\n" : " is draining: its servers are replaced, and finish their matches.\n");
    };
    if (Result<> shown = show(answer, output, say); !shown || !wait) return shown;
    return poll(client, kNodesPath, [&](const Result<Json>& now) -> Progress {
      if (!now) return now.error();
      for (const Json& node : (*now)["nodes"].items()) {
        if (node["nodeId"] != name || !node["draining"].is_true()) continue;
        if (node["servers"].integer() == 0) return Result<>();
        return cat("waiting for ", text_of(node["servers"]), " servers, of which ", text_of(node["inUse"]),
                   " are in use", node["connected"].is_true() ? "" : "; the node is not connected");
      }
      return Error{"someone has ended the drain"};
    });
  }
};

struct ShowNode {
  std::string node;

  void declare(CommandLine& line) { line.argument("NODE", node, "Its id"); }

  Result<> run(Client& client, Output output) const {
    return show(client.call("GET", node_path(node)), output, describe_node);
  }
};

}  // namespace

void add_nodes(CommandGroup& commands) {
  commands.add<ListNodes>("nodes", "List the machines that run fleet-node");
  commands.add<Drain>("drain", "Move a node's servers away, once their matches have ended");
  CommandGroup node = commands.add_group("node", "Look after one node, and launch its own game");
  node.add<ShowNode>("show", "Show its slots, its install and its demos");
  add_node_upkeep(node);
  add_launches(node);
}

}  // namespace fleet::ctl
