// The commands of `fleetctl node` that look after one machine.

#include <algorithm>

#include "base/text.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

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
  const auto judge_node = [&](const Result<Json>& node) -> Progress {
    if (!node) return node.error();
    return (*node)["report"].is_null() ? "waiting for the node to connect" : judge((*node)["report"]);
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

struct NodeLogs {
  std::string node;
  std::string launch;
  std::string update;
  bool follow = false;

  void declare(CommandLine& line) {
    line.argument("NODE", node, "Its id");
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

struct ConfigureNode {
  std::string node;
  std::vector<std::string> files;

  void declare(CommandLine& line) {
    line.argument("NODE", node, "Its id");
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

struct UpdateInstall {
  std::string node;
  std::string mode;
  bool no_wait = false;

  void declare(CommandLine& line) {
    line.argument("NODE", node, "Its id");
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

struct CheckBuild {
  std::string node;

  void declare(CommandLine& line) { line.argument("NODE", node, "Its id"); }

  Result<> run(Client& client, Output output) const {
    return show(client.call("POST", node_path(node) + "/check-build"), output, [&](const Json&) {
      return cat("Asked. `fleetctl node show ", printable(node), "` will have the latest build.\n");
    });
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

struct ReserveSlot {
  std::string node;
  std::string slot;

  void declare(CommandLine& line) {
    line.argument("NODE", node, "Its id");
    line.argument("SLOT", slot, "Its id");
  }

  Result<> run(Client& client, Output output) const {
    return show(
        client.call("POST", cat(node_path(node), "/slots/", percent_encode(slot), "/reserve")), output,
        [&](const Json&) { return printable(slot) + " takes no launch for 60 s, or until it has a new token.\n"; });
  }
};

struct DeleteDemo {
  std::string node;
  std::string slot;
  std::string file;

  void declare(CommandLine& line) {
    line.argument("NODE", node, "Its id");
    line.argument("SLOT", slot, "Its slot's id");
    line.argument("FILE", file, "Its name");
  }

  Result<> run(Client& client, Output output) const {
    const std::string path = cat(node_path(node), "/slots/", percent_encode(slot), "/demos/", percent_encode(file));
    return show(client.call("DELETE", path), output, [&](const Json&) { return printable(file) + " is deleted.\n"; });
  }
};

}  // namespace

void add_node_upkeep(CommandGroup& commands) {
  commands.add<NodeLogs>("logs", "Print its own log, or another that it keeps");
  commands.add<ConfigureNode>("config", "Print its config, or change the keys that a file has");
  commands.add<UpdateInstall>("update", "Install or update its game");
  commands.add<CheckBuild>("check-build", "Have it look for a newer build now");
  commands.add(
      "image", "Switch the image of its later launches",
      SwitchImage{.route = "/image", .work_in = [](const Json& report) { return report["cs2"]["image_update"]; }});
  commands.add(
      "self-update", "Replace its programs, while its games run on",
      SwitchImage{.route = "/self-update", .work_in = [](const Json& report) { return report["agent_update"]; }});
  commands.add<ReserveSlot>("reserve", "Keep a slot from launches for a minute");
  commands.add<DeleteDemo>("delete-demo", "Delete a demo");
}

}  // namespace fleet::ctl
