// The commands that show the machines, or look after one.

#include <algorithm>

#include "ctl/request.h"

namespace fleet::ctl {

namespace {

constexpr auto kNodesPath = "/v1/apps/{app}/nodes";

// Empty if there is nothing.
std::string describe_undelivered(const Json& node) {
  const auto& finishing = node["finishing"].items();
  if (finishing.empty()) {
    return node["unsent"].integer() > 0 ? cat(node["unsent"].integer(), " demos or events are unsent") : "";
  }
  return cat("match files or results of ", finishing.front().text(),
             finishing.size() > 1 ? cat(" and ", finishing.size() - 1, " more") : "", " are undelivered");
}

std::string note_on(const Json& node) {
  std::vector<std::string> notes = {node["unavailable"].text(), describe_undelivered(node)};
  if (node["spot"].is_true()) notes.emplace_back("spot");
  if (!node["deadline"].is_null()) notes.push_back("its deadline is " + date_of(node["deadline"]));
  for (const auto& [hash, words] : node["downloads"].members()) {
    notes.push_back(cat(hash.substr(0, 12), ": ", words.text()));
  }
  std::erase(notes, "");
  return join(notes, "; ");
}

std::string describe_nodes(const Json& answer) {
  std::vector<Row> rows = {
      {"NODE", "STATE", "SERVERS", "IN USE", "LOCATION", "ADDRESS", "VERSION", "CPU", "MEMORY MB", "APART BY", "NOTE"}};
  for (const Json& node : answer["nodes"].items()) {
    const std::string duty = !node["draining"].is_true() ? "ready" : node["drained"].is_true() ? "drained" : "draining";
    const auto share = [&](const char* part, const char* whole) {
      return cat(text_of(node[part]), "/", text_of(node[whole]));
    };
    rows.push_back({node["nodeId"].text(),
                    node["connected"].is_true() ? duty
                    : duty == "ready"           ? "away"
                                                : "away/" + duty,
                    share("servers", "slots"), text_of(node["inUse"]), text_of(node["location"]),
                    text_of(node["address"]), text_of(node["version"]), share("cpusTaken", "cpus"),
                    share("memoryMbTaken", "memoryMb"),
                    node["isolation"] == "none" ? "nothing" : text_of(node["isolation"]), note_on(node)});
  }
  return rows.size() > 1 ? table(rows) : "No nodes. Start one with `fleet-node --discovery URL --state-dir DIR`.\n";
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

std::string progress_bar(const Json& progress) {
  constexpr int kWidth = 25;
  const auto percent = progress["percent"].number();
  if (!percent) return progress["message"].text();
  const int whole = std::clamp(static_cast<int>(*percent), 0, 100);
  const auto filled = static_cast<size_t>(whole * kWidth / 100);
  return cat("[", std::string(filled, '#'), std::string(kWidth - filled, '-'), "] ", whole, "% ",
             progress["message"].text());
}

// Polls the node's report until `judge` has an outcome. The work goes on if we are interrupted.
Result<> follow_work(Client& client, const std::string& node_id,
                     const std::function<Progress(const Json& report)>& judge) {
  const auto judge_node = [&](const Json& node) -> Progress {
    return node["report"].is_null() ? "waiting for the node to connect" : judge(node["report"]);
  };
  const Result<> outcome = poll(client, node_path(node_id), judge_node, tell_in_place);
  tell_in_place("");
  return outcome;
}

Result<> outcome_of(const Json& work) {
  if (work["outcome"] == "completed" || work["outcome"] == "unchanged") return {};
  return Error{
      cat("it ended as ", work["outcome"].text(), work["detail"].is_null() ? "" : ": ", work["detail"].text())};
}

struct ListNodes {
  static Result<> run(Client& client, Output output) {
    return show(client.call("GET", kNodesPath), output, describe_nodes);
  }
};

struct Drain {
  std::string name;
  std::string deadline;
  bool wait = false;
  bool undo = false;

  void declare(CommandLine& line) {
    line.argument("NODE", name, "Its name");
    line.option("--deadline", "SECONDS", deadline, "End any match that would keep it for longer");
    line.flag("--wait", wait, "Wait until it has no server, and has delivered their files");
    line.flag("--undo", undo, "Let it take servers again");
  }

  Result<> run(Client& client, Output output) const {
    if (undo && (wait || !deadline.empty())) return usage("--undo does not go with --wait or --deadline");
    const std::string path = node_path(name) + "/drain";
    const auto answer = undo ? client.call("DELETE", path)
                             : Body().number("deadlineSeconds", "--deadline", deadline).post(client, path);
    const auto in_words = [&](const Json& drain) {
      if (undo) return printable(name) + " takes servers again.\n";
      const Json& gone_by = drain["deadline"];
      return cat(printable(name), " is draining: its servers are replaced, and finish their matches",
                 gone_by.is_null() ? "" : " or are stopped in time to be gone by " + date_of(gone_by), ".\n");
    };
    if (Result<> shown = show(answer, output, in_words); !shown || !wait) return shown;
    return poll(client, kNodesPath, [&](const Json& now) -> Progress {
      const Json& node = now["nodes"].find("nodeId", name);
      if (node.is_null()) return Error{"the node has been forgotten"};
      if (!node["draining"].is_true()) return Error{"someone has ended the drain"};
      if (node["drained"].is_true()) return Result<>();
      const char* const away = node["connected"].is_true() ? "" : "; the node is not connected (see `fleetctl forget`)";
      if (node["servers"].integer() == 0) return cat("waiting: ", describe_undelivered(node), away);
      return cat("waiting for ", counted(node["servers"].integer(), "server", "servers"), ", of which ",
                 counted(node["inUse"].integer(), "is", "are"), " in use", away);
    });
  }
};

struct Forget : OnNode {
  Result<> run(Client& client, Output output) const {
    return show(client.call("DELETE", node_path(node)), output,
                printable(node) + " is forgotten, and any match that it had is lost.\n");
  }
};

struct ShowNode : OnNode {
  Result<> run(Client& client, Output output) const {
    return show(client.call("GET", node_path(node)), output, describe_node);
  }
};

struct NodeLogs : OnNode {
  std::string launch;
  std::string update;
  bool follow = false;

  void declare(CommandLine& line) override {
    OnNode::declare(line);
    line.option("--launch", "ID", launch, "That server's");
    line.option("--update", "ID", update, "That update's");
    line.flag("-f,--follow", follow, "And what is printed from now on");
  }

  Result<> run(Client& client, Output output) const {
    return print_log(client,
                     cat(node_path(node), "/logs?launch=", percent_encode(launch), "&update=", percent_encode(update)),
                     follow, output);
  }
};

struct ConfigureNode : OnNode {
  std::vector<std::string> files;

  void declare(CommandLine& line) override {
    OnNode::declare(line);
    line.arguments("FILE", files, "JSON; - for stdin");
  }

  Result<> run(Client& client, Output output) const {
    if (files.size() > 1) return usage("give one FILE, or none to print the config");
    if (files.empty()) {
      const auto answer = client.call("GET", node_path(node));
      if (answer && (*answer)["report"].is_null()) return Error{"the node is not connected"};
      return show(answer, output, [](const Json& one) { return one["report"]["config"].pretty() + "\n"; });
    }
    const auto edit = read_json_file(files.front());
    return show(edit ? client.call("PATCH", node_path(node) + "/config", *edit) : edit, output,
                [](const Json& saved) { return saved["config"].pretty() + "\n"; });
  }
};

struct UpdateInstall : OnNode {
  std::string mode;
  bool no_wait = false;

  void declare(CommandLine& line) override {
    OnNode::declare(line);
    line.option("--mode", "MODE", mode, "update, which is the default, verify or reinstall");
    line.flag("--no-wait", no_wait, "Only begin it");
  }

  Result<> run(Client& client, Output output) const {
    const auto answer = client.call("POST", node_path(node) + "/update", {{"mode", Json::or_null(mode)}});
    const auto say = [](const Json& begun) {
      return printable(cat("Update ", begun["updateId"].text(), " has begun.")) + "\n";
    };
    if (Result<> shown = show(answer, output, say); !shown || no_wait) return shown;
    const Json& id = (*answer)["updateId"];
    std::string build;
    Result<> outcome = follow_work(client, node, [&](const Json& report) -> Progress {
      const Json& update = report["cs2"]["update"];
      build = report["cs2"]["build_id"].text();
      if (update["id"] != id) return Error{"the node no longer reports this update"};
      if (!update["outcome"].is_null()) return outcome_of(update);
      return report["update_progress"]["update_id"] == id ? progress_bar(report["update_progress"]) : "starting";
    });
    if (!outcome) {
      return Error{cat(outcome.error().message, ". See `fleetctl node logs ", node, " --update ", id.text(), "`.")};
    }
    tell(cat("Build ", build, " is installed."));
    return outcome;
  }
};

struct CheckBuild : OnNode {
  Result<> run(Client& client, Output output) const {
    return show(client.call("POST", node_path(node) + "/check-build"), output,
                cat("Asked. `fleetctl node show ", printable(node), "` will have the latest build.\n"));
  }
};

// Both `image` and `self-update`, which differ in their route and in where the node's report shows the work.
struct SwitchImage {
  std::string route;
  Json (*work_in)(const Json& report) = nullptr;
  std::string node;
  std::string image;
  bool no_pull = false;
  bool wait = false;

  void declare(CommandLine& line) {
    line.argument("NODE", node, "Its id");
    line.argument("IMAGE", image, "For the command in the node's config");
    line.flag("--no-pull", no_pull, "Only if the node has it");
    line.flag("--wait", wait, "Wait for the outcome");
  }

  Result<> run(Client& client, Output output) const {
    const auto answer = client.call("POST", node_path(node) + route, {{"image", image}, {"pull", !no_pull}});
    const auto say = [](const Json& begun) {
      return printable(cat(begun["image"].text(), ": ", begun["step"].text())) + "\n";
    };
    if (Result<> shown = show(answer, output, say); !shown || !wait || (*answer)["step"] == "unchanged") {
      return shown;
    }
    return follow_work(client, node, [&](const Json& report) -> Progress {
      const Json work = work_in(report);
      if (work["image"] != image) return Error{"the node no longer reports that switch"};
      return work["outcome"].is_null() ? Progress(work["step"].text()) : outcome_of(work);
    });
  }
};

struct ReserveSlot : OnNode {
  std::string slot;

  void declare(CommandLine& line) override {
    OnNode::declare(line);
    line.argument("SLOT", slot, "Its id");
  }

  Result<> run(Client& client, Output output) const {
    return show(client.call("POST", cat(node_path(node), "/slots/", percent_encode(slot), "/reserve")), output,
                printable(slot) + " takes no launch for 60 s, or until it has a new token.\n");
  }
};

struct DeleteDemo : OnNode {
  std::string slot;
  std::string file;

  void declare(CommandLine& line) override {
    OnNode::declare(line);
    line.argument("SLOT", slot, "Its slot's id");
    line.argument("FILE", file, "Its name");
  }

  Result<> run(Client& client, Output output) const {
    const std::string path = cat(node_path(node), "/slots/", percent_encode(slot), "/demos/", percent_encode(file));
    return show(client.call("DELETE", path), output, printable(file) + " is deleted.\n");
  }
};

}  // namespace

void add_nodes(CommandGroup& commands) {
  commands.add<ListNodes>("nodes", "List the machines that run fleet-node");
  commands.add<Drain>("drain", "Move a node's servers away, once their matches have ended");
  commands.add<Forget>("forget", "Forget a machine that has gone for good, and end its matches as lost");
  add_machines(commands);
  CommandGroup node = commands.add_group("node", "Look after one node, and launch its own game");
  node.add<ShowNode>("show", "Show its slots, its install and its demos");
  node.add<NodeLogs>("logs", "Print its own log, or another that it keeps");
  node.add<ConfigureNode>("config", "Print its config, or change the keys that a file has");
  node.add<UpdateInstall>("update", "Install or update its game");
  node.add<CheckBuild>("check-build", "Have it look for a newer build now");
  node.add("image", "Switch the image of its later launches",
           SwitchImage{.route = "/image", .work_in = [](const Json& report) { return report["cs2"]["image_update"]; }});
  node.add("self-update", "Replace its programs, while its games run on",
           SwitchImage{.route = "/self-update", .work_in = [](const Json& report) { return report["agent_update"]; }});
  node.add<ReserveSlot>("reserve", "Keep a slot from launches for a minute");
  node.add<DeleteDemo>("delete-demo", "Delete a demo");
  add_launches(node);
}

}  // namespace fleet::ctl
