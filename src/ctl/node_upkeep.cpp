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

// Until `judge` has an outcome from the node's report. The work goes on if we are interrupted.
Result<> follow_work(Client& client, const Options& options, const std::function<Progress(const Json& report)>& judge) {
  const auto judge_node = [&](const Result<Json>& node) -> Progress {
    if (!node) return node.error();
    return (*node)["report"].is_null() ? "waiting for the node to connect" : judge((*node)["report"]);
  };
  const Result<> outcome = poll(client, node_path(options), judge_node, tell_in_place);
  tell_in_place("");
  return outcome;
}

Result<> outcome_of(const Json& work) {
  if (work["outcome"] == "completed" || work["outcome"] == "unchanged") return {};
  return Error{
      cat("it ended as ", work["outcome"].text(), work["detail"].is_null() ? "" : ": ", work["detail"].text())};
}

Result<> switch_to_image(Client& client, const Options& options, const std::string& route,
                         const std::function<Json(const Json& report)>& work_in) {
  const auto answer =
      client.call("POST", node_path(options) + route, {{"image", options.image}, {"pull", !options.no_pull}});
  const auto say = [](const Json& begun) {
    return printable(cat(begun["image"].text(), ": ", begun["step"].text())) + "\n";
  };
  if (Result<> shown = show(answer, options, say); !shown || !options.wait || (*answer)["step"] == "unchanged") {
    return shown;
  }
  return follow_work(client, options, [&](const Json& report) -> Progress {
    const Json work = work_in(report);
    if (work["image"] != options.image) return Error{"the node no longer reports that switch"};
    return work["outcome"].is_null() ? Progress(work["step"].text()) : outcome_of(work);
  });
}

}  // namespace

Result<> update_install(Client& client, const Options& options) {
  const auto answer = client.call("POST", node_path(options) + "/update", {{"mode", Json::or_null(options.mode)}});
  const auto say = [](const Json& begun) {
    return printable(cat("Update ", begun["updateId"].text(), " has begun.")) + "\n";
  };
  if (Result<> shown = show(answer, options, say); !shown || options.no_wait) return shown;
  const Json& id = (*answer)["updateId"];
  std::string build;
  Result<> outcome = follow_work(client, options, [&](const Json& report) -> Progress {
    const Json& update = report["cs2"]["update"];
    build = report["cs2"]["build_id"].text();
    if (update["id"] != id) return Error{"the node no longer reports this update"};
    if (!update["outcome"].is_null()) return outcome_of(update);
    return report["update_progress"]["update_id"] == id ? progress_bar(report["update_progress"]) : "starting";
  });
  if (!outcome) {
    return Error{
        cat(outcome.error().message, ". See `fleetctl node logs ", options.subject, " --update ", id.text(), "`.")};
  }
  tell(cat("Build ", build, " is installed."));
  return outcome;
}

Result<> check_build(Client& client, const Options& options) {
  return show(client.call("POST", node_path(options) + "/check-build"), options, [&](const Json&) {
    return cat("Asked. `fleetctl node show ", printable(options.subject), "` will have the latest build.\n");
  });
}

Result<> switch_image(Client& client, const Options& options) {
  return switch_to_image(client, options, "/image", [](const Json& report) { return report["cs2"]["image_update"]; });
}

Result<> update_node(Client& client, const Options& options) {
  return switch_to_image(client, options, "/self-update", [](const Json& report) { return report["agent_update"]; });
}

Result<> configure_node(Client& client, const Options& options) {
  if (options.words.size() > 1) return usage("give one FILE, or none to print the config");
  if (options.words.empty()) {
    const auto node = client.call("GET", node_path(options));
    if (node && (*node)["report"].is_null()) return Error{"the node is not connected"};
    return show(node, options, [](const Json& one) { return one["report"]["config"].pretty() + "\n"; });
  }
  const auto edit = read_json_file(options.words.front());
  return show(edit ? client.call("PATCH", node_path(options) + "/config", *edit) : edit, options,
              [](const Json& saved) { return saved["config"].pretty() + "\n"; });
}

Result<> reserve_slot(Client& client, const Options& options) {
  return show(client.call("POST", cat(node_path(options), "/slots/", percent_encode(options.slot), "/reserve")),
              options, [&](const Json&) {
                return printable(options.slot) + " takes no launch for 60 s, or until it has a new token.\n";
              });
}

Result<> delete_demo(Client& client, const Options& options) {
  const std::string path =
      cat(node_path(options), "/slots/", percent_encode(options.slot), "/demos/", percent_encode(options.file));
  return show(client.call("DELETE", path), options,
              [&](const Json&) { return printable(options.file) + " is deleted.\n"; });
}

Result<> node_logs(Client& client, const Options& options) {
  return print_log(client,
                   cat(node_path(options), "/logs?launch=", percent_encode(options.launch),
                       "&update=", percent_encode(options.update)),
                   options);
}

}  // namespace fleet::ctl
