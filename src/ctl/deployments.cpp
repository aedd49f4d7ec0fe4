// fleetctl deploy, and the other commands that change or show a deployment.

#include <unistd.h>
#include <filesystem>

#include "ctl/builds.h"
#include "ctl/deployment_text.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

std::string deployment_path(const std::string& name) { return "/v1/apps/{app}/deployments/" + percent_encode(name); }

Progress judge_rollout(const Json& deployment, const Json& revision) {
  const std::string& state = deployment["state"].text();
  const bool was_rejected = deployment["rolledBackFrom"]["revision"] == revision;
  if (was_rejected || state == "failed") {
    if (const Json& failure = deployment["lastFailure"]; failure["revision"] == revision) {
      for (const Json& line : failure["lastLines"].items()) tell("  | " + line.text());
    }
    return Error{was_rejected ? cat(describe_rollback(deployment), ". It runs ", name_revision(deployment), ".")
                              : cat(name_revision(deployment), ": ", deployment["failure"].text())};
  }
  if (deployment["revision"] != revision) {
    return Error{"someone has deployed " + name_revision(deployment) + " meanwhile"};
  }
  if (state == "removing") return Error{"someone is removing the deployment"};
  if (deployment["stalled"].is_true()) {
    return Error{cat(name_revision(deployment), " is stalled: ", conditions_of(deployment),
                     ". Discovery goes on trying, until you deploy another or roll it back.")};
  }
  if (state != "complete" && state != "canary") return describe_progress(deployment);
  const std::string which = cat(deployment["name"].text(), " --revision ", revision.integer());
  tell(cat(name_revision(deployment), state == "canary"
                                          ? cat(" is the canary. `fleetctl promote ", which,
                                                "` releases it, and `fleetctl rollback ", which, "` ends it.")
                                          : " is rolled out."));
  return Result<>();
}

// A node says how far its download has come only in words.
void tell_progress(std::string_view words) {
  const std::string_view figures = text_between(words, "downloading, ", " MB");
  const auto done = parse_integer(figures.substr(0, figures.find(' ')));
  const auto total = parse_integer(text_between(figures, " of ", " "));
  if (done && total > 0 && isatty(STDERR_FILENO) != 0) {
    return tell_in_place(cat(bar_of(*done, *total), " ", words.substr(words.find("; ") + 2)));
  }
  tell(words);
}

// Shows the answer to an edit, and with `wait` follows its rollout to the end.
Result<> follow_rollout(Client& client, const Result<Json>& answer, Output output, bool wait,
                        const std::function<std::string(const Json&)>& for_people) {
  if (Result<> shown = show(answer, output, for_people); !shown || !wait) return shown;
  return poll(
      client, deployment_path((*answer)["name"].text()),
      [&](const Json& now) { return judge_rollout(now, (*answer)["revision"]); }, tell_progress);
}

// Posts a rollback or a promotion, with the revision that it is meant for.
Result<Json> post_for_revision(Client& client, const std::string& name, const std::string& revision,
                               const std::string& action) {
  const std::string path = deployment_path(name);
  Result<Json> body = Body().number("revision", "--revision", revision).finish();
  if (!body) return body;
  if (revision.empty()) {
    Result<Json> deployment = client.call("GET", path);
    if (!deployment) return deployment;
    if ((*deployment)["state"] == "set_aside") return Error{(*deployment)["failure"].text()};
    // Straight after a rollback, the operator has not seen it, or is repeating it. Discovery then refuses.
    const Json& rolled_back = (*deployment)["rolledBackFrom"];
    body->set("revision", (rolled_back.is_null() ? *deployment : rolled_back)["revision"]);
  }
  return client.call("POST", cat(path, "/", action), *body);
}

std::string beside(const std::string& file_name, const std::string& path) {
  std::error_code ignored;
  return (std::filesystem::absolute(file_name, ignored).parent_path() / path).lexically_normal();
}

Result<Json> read_deployment_file(const std::string& name) {
  auto file = read_json_file(name);
  if (!file) return file;
  if ((*file)["name"].text().empty()) return usage(name + ": name is required");
  // A node on this machine can then run a folder that is named from where the file is.
  if (const std::string folder = (*file)["build"]["path"].text(); folder.starts_with('.')) {
    file->at("build").set("path", beside(name, folder));
  }
  return file;
}

// One of that name in another place or case is left to the node, which runs it or says where it is.
Result<> check_has_program(const chunks::Manifest& manifest, const Json& command) {
  const std::string program = command.items().empty() ? "" : command.items().front().text();
  const auto name_in = [](std::string_view path) { return lower(path.substr(path.rfind('/') + 1)); };
  const auto is_it = [&, name = name_in(program)](const chunks::Entry& entry) { return name_in(entry.path) == name; };
  const auto may_lead_out = [](const chunks::Entry& entry) { return entry.target.starts_with('/'); };
  const bool is_one_word = program.find(' ') == std::string::npos;
  const bool has_placeholder = is_one_word && program.find('{') != std::string::npos;
  if (!program.starts_with("./") || has_placeholder || std::ranges::any_of(manifest.entries, may_lead_out) ||
      std::ranges::any_of(manifest.entries, is_it)) {
    return {};
  }
  return Error{printable(cat("it has no ", program, is_one_word ? "" : "; give command each word as an item"))};
}

struct Deploy {
  std::string file_name;
  bool wait = false;
  bool dry_run = false;

  void declare(CommandLine& line) {
    line.argument("FILE", file_name, "JSON; - for stdin");
    line.flag("--wait", wait, "Wait until it is rolled out, or has failed");
    line.flag("--dry-run", dry_run, "Check the file and say what it would change");
  }

  static Result<Json> put(Client& client, const Json& file, bool only_tries) {
    return client.call("PUT", deployment_path(file["name"].text()) + (only_tries ? "?dryRun=true" : ""), file);
  }

  // Gives the file with the folder's id in its place. The rest of it is checked first, since a push may take long.
  Result<Json> with_folder_pushed(Client& client, Json file) const {
    const Json build = file["build"];
    if (build["folder"].is_null()) return file;
    if (build["folder"].text().empty()) return usage("build.folder must name a folder");
    if (!build["id"].is_null()) return usage("build must have a folder or an id, and not both");
    const auto with_id = [&](const std::string& id) {
      return file.set("build", build.without("folder").set("id", id));
    };
    if (const auto tried = put(client, with_id(std::string(64, '0')), true); !tried) return tried;

    // This file is no part of the game: it may hold secrets, and a change of its scale must make no revision.
    const std::string& path = build["folder"].text();
    auto folder = read_folder(beside(file_name, path), file_name == "-" ? "" : file_name);
    const Result<> usable = folder ? check_has_program(folder->manifest, file["command"]) : folder.error();
    if (!usable) {
      return Error{cat("build.folder: ", usable.error().message,
                       path.find('\\') == std::string::npos ? "" : "; write / for \\")};
    }
    if (const auto sent = dry_run ? Result<int64_t>(0) : push_folder(client, *folder); !sent) return sent.error();
    return with_id(folder->manifest.id());
  }

  Result<> run(Client& client, Output output) const {
    Result<Json> file = read_deployment_file(file_name);
    if (file) file = with_folder_pushed(client, *file);
    if (!file) return file.error();
    const auto answer = put(client, *file, dry_run);
    if (answer && !(*answer)["manualScale"].is_null()) tell(describe_manual_scale(*answer));
    return follow_rollout(client, answer, output, wait && !dry_run, [&](const Json& edit) {
      const std::string name = printable(edit["name"].text());
      if (!edit["changed"].is_true()) return cat(name, " is unchanged, at ", name_revision(edit), ".\n");
      const std::string difference = dry_run ? describe_difference(edit) : "";
      if (!edit["newRevision"].is_true()) {
        return cat(name, dry_run ? " would be" : " is", " updated, at ", name_revision(edit), ".\n", difference);
      }
      return cat(name, dry_run ? " would get " : " is getting ", name_revision(edit), ".\n", difference);
    });
  }
};

struct ListDeployments {
  std::vector<std::string> names;
  bool spec = false;

  void declare(CommandLine& line) {
    line.arguments("NAME", names, "Its name");
    line.flag("--spec", spec, "Print its file");
  }

  Result<> run(Client& client, Output output) const {
    if (names.size() > 1) return usage("name one deployment, or none for all");
    if (spec && names.empty()) return usage("name the deployment whose file to print");
    if (spec) {
      const Result<Json> answer = client.call("GET", deployment_path(names.front()) + "/spec");
      if (answer && !(*answer)["manualScale"].is_null()) tell(describe_manual_scale(*answer));
      return show(answer, output, [](const Json& whole) { return whole["spec"].pretty() + "\n"; });
    }
    if (names.empty()) return show(client.call("GET", "/v1/apps/{app}/deployments"), output, describe_deployments);
    return show(client.call("GET", deployment_path(names.front())), output, describe_deployment);
  }
};

struct Promote {
  std::string name;
  std::string revision;
  bool wait = false;

  void declare(CommandLine& line) {
    line.argument("NAME", name, "Its name");
    line.flag("--wait", wait, "Wait until it is rolled out");
    line.option("--revision", "N", revision, "The canary's; refused if another is current");
  }

  Result<> run(Client& client, Output output) const {
    return follow_rollout(client, post_for_revision(client, name, revision, "promote"), output, wait,
                          [](const Json& edit) { return cat(name_revision(edit), " is released.\n"); });
  }
};

struct RollBack {
  std::string name;
  std::string revision;
  bool wait = false;

  void declare(CommandLine& line) {
    line.argument("NAME", name, "Its name");
    line.flag("--wait", wait, "Wait until that is rolled out");
    line.option("--revision", "N", revision, "The one to leave; required straight after a rollback");
  }

  Result<> run(Client& client, Output output) const {
    const auto answer = post_for_revision(client, name, revision, "rollback");
    return follow_rollout(client, answer, output, wait, [](const Json& edit) {
      return cat(printable(edit["name"].text()), " is returning to ", name_revision(edit), ".\n");
    });
  }
};

struct Undeploy {
  std::string name;
  bool wait = false;

  void declare(CommandLine& line) {
    line.argument("NAME", name, "Its name");
    line.flag("--wait", wait, "Wait until its servers have left");
  }

  Result<> run(Client& client, Output output) const {
    const std::string path = deployment_path(name);
    const std::string words = printable(name) + " is being removed: its servers finish their matches, and leave.\n";
    if (Result<> shown = show(client.call("DELETE", path), output, words); !shown || !wait) return shown;
    const Result<> polled = poll(client, path, [](const Json& now) -> Progress {
      if (now["state"] != "removing") return Error{"someone has deployed it again"};
      const std::string cause = conditions_of(now);
      return cat("waiting for ", counted(count_servers(now, "leaving"), "server", "servers"), cause.empty() ? "" : "; ",
                 cause);
    });
    return !polled && polled.error().code == "not_found" ? Result<>() : polled;
  }
};

struct Scale {
  std::string name;
  std::string ready;
  std::string min_ready;
  std::string min;
  std::string max;
  std::string location;

  void declare(CommandLine& line) {
    line.argument("NAME", name, "Its name");
    line.option("--ready", "N|N%|auto", ready, "Idle servers, their share of all, or as many as it takes");
    line.option("--min-ready", "N", min_ready, "The least that a share or auto comes to");
    line.option("--min", "N", min, "The fewest servers");
    line.option("--max", "N", max, "The most servers");
    line.option("--location", "ID", location, "Only there");
  }

  Result<> run(Client& client, Output output) const {
    Body body;
    if (ready.ends_with('%') || ready == "auto") {
      body.text("ready", ready);
    } else {
      body.number("ready", "--ready", ready);
    }
    const Result<Json> change = body.number("minReady", "--min-ready", min_ready)
                                    .number("min", "--min", min)
                                    .number("max", "--max", max)
                                    .finish();
    if (!change) return change.error();
    if (change->members().empty()) return usage("give some of --ready, --min-ready, --min and --max");
    return show(client.call("PATCH", deployment_path(name) + "/scale", *body.text("location", location).finish()),
                output, [&](const Json& edit) {
                  return printable(name) + (edit["changed"].is_true() ? " is rescaled.\n" : " is unchanged.\n");
                });
  }
};

}  // namespace

void add_deployments(CommandGroup& commands) {
  commands.add<Deploy>("deploy", "Make or change a deployment");
  commands.add<ListDeployments>("deployments", "List the deployments, or show one");
  commands.add<Promote>("promote", "Release a deployment's canary");
  commands.add<RollBack>("rollback", "Return a deployment to its last good revision");
  commands.add<Undeploy>("undeploy", "Remove a deployment, once its matches have ended");
  commands.add<Scale>("scale", "Change how many servers a deployment keeps");
}

}  // namespace fleet::ctl
