#include "node/ankor/agent_job_runner.h"

#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/text.h"

namespace fleet::node::ankor {

namespace {

bool only_reads(JobKind kind) { return kind == JobKind::read_version || kind == JobKind::read_latest; }
std::string unfinished_marker(const process::LaunchFolder& folder) { return folder.path() + "/unfinished.json"; }

std::vector<std::string> paths_in(const std::string& path) {
  std::vector<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

std::string problem_in(const Machine::AgentExit& ending) {
  const std::string last_output = ending.last_lines.empty() ? "" : ": " + ending.last_lines.back();
  if (ending.game_reason == "clean_exit") return "";
  if (ending.game_reason == "requested") return "the command was stopped" + last_output;
  if (ending.game_code) return cat("the command exited with status ", *ending.game_code, last_output);
  return ending.status && ending.status->signal.empty() ? cat("the command did not start: ", ending.complaint())
                                                        : "the command's agent was killed";
}

}  // namespace

process::LaunchFolder AgentJobRunner::folder_of(const std::string& state_dir, JobKind kind, const std::string& id) {
  return process::LaunchFolder(cat(state_dir, "/jobs/", id, ".", name_of(kind, kJobKinds)));
}

bool AgentJobRunner::allows(JobKind kind, const std::string& image) const {
  const std::vector<std::string>& allowed = setup_.commands.tool(kind).allowed;
  // An entry with a tag or a digest allows that one image.
  return std::ranges::count(allowed, repository_of(image)) > 0 || std::ranges::count(allowed, image) > 0;
}

Result<std::string> AgentJobRunner::make_work_folder(const Job& job) {
  if (job.kind == JobKind::pull_image) return folder_of(job).path();
  if (job.kind == JobKind::pull_programs) {
    for (const std::string& path : paths_in(programs_.folder_of(""))) {
      if (path != programs_.folder_of(programs_.running())) trash_.discard(path);
    }
    const std::string fresh = programs_.folder_of(job.id);
    return mkdir(fresh.c_str(), 0755) == 0 ? Result<std::string>(fresh) : io::system_error("cannot make ", fresh);
  }
  if (job.argument == "reinstall") {
    for (const std::string& path : paths_in(install_dir(setup_.state_dir))) {
      if (!trash_.discard(path)) return io::system_error("cannot remove ", path);
    }
  }
  return install_dir(setup_.state_dir);
}

process::Command AgentJobRunner::command_for(const Job& job, const std::string& work_folder) const {
  const process::LaunchFolder folder = folder_of(job);
  const bool installs = job.kind == JobKind::install;
  const bool validates = installs && job.argument != "update";
  process::Command command{
      .arguments = {setup_.agent, "--launch-dir=" + folder.path(), "--once", "--sdk-port=0", "--log-level=error", "--"},
      .folder = work_folder,
      .outlives_us = !only_reads(job.kind)};
  for (const std::string& word : setup_.commands.tool(job.kind).command) {
    if (word == "{validate}" && !validates) continue;
    const std::string filled =
        fill_in(fill_in(word, "{install}", install_dir(setup_.state_dir)), "{validate}", validates ? "validate" : "");
    command.arguments.push_back(installs ? fill_in(filled, "{mode}", job.argument) : filled);
  }
  if (!installs && !only_reads(job.kind)) command.arguments.push_back(job.argument);
  command.environment = environment_with(
      installs ? wire::ByName<std::string>{{"CS2_UPDATE_ONLY", "1"},
                                           {"CS2_VALIDATE", validates ? "1" : "0"},
                                           {"CS2_REINSTALL", job.argument == "reinstall" ? "1" : "0"},
                                           {"CS2_MIN_FREE_GB", job.argument == "reinstall" ? "70" : "20"}}
               : wire::ByName<std::string>());
  return command;
}

Result<ProcessId> AgentJobRunner::start(const Job& job) {
  const process::LaunchFolder folder = folder_of(job);
  for (const std::string& path : paths_in(setup_.state_dir + "/jobs")) {
    const bool is_an_earlier = path.ends_with(cat(".", name_of(job.kind, kJobKinds)));
    if (is_an_earlier && !deadlines_.contains(process::LaunchFolder(path).id())) trash_.discard(path);
  }
  if (mkdir(folder.path().c_str(), 0700) != 0) return io::system_error("cannot make ", folder.path());
  const Json note{{"format", 1}, {"argument", job.argument}, {"automatic", job.is_automatic}};
  if (const Result<> noted = io::replace_file(unfinished_marker(folder), note.dump()); !noted) return noted.error();
  const auto work_folder = make_work_folder(job);
  return work_folder ? Agents::start({command_for(job, *work_folder)}, folder) : work_folder.error();
}

void AgentJobRunner::run(const Job& job, Done done) {
  const Result<ProcessId> process = start(job);
  if (process) return follow(job, *process, std::move(done));
  unlink(unfinished_marker(folder_of(job)).c_str());
  loop_.post([done, process] { done({process.error().message}); });
}

std::optional<Job> AgentJobRunner::resume(JobKind kind, Done done) {
  for (const std::string& path : paths_in(setup_.state_dir + "/jobs")) {
    const process::LaunchFolder folder(path);
    const auto text = io::read_file(unfinished_marker(folder));
    const auto note = text ? Json::parse(*text) : text.error();
    if (!note || !wire::is_uuid(folder.id()) || path != folder_of(setup_.state_dir, kind, folder.id()).path()) {
      continue;
    }
    Job job{.kind = kind,
            .id = folder.id(),
            .argument = (*note)["argument"].text(),
            .is_automatic = (*note)["automatic"].is_true()};
    const auto running = Agents::find_running(path);
    follow(job, running.empty() ? std::nullopt : std::optional(running.begin()->second.process), std::move(done));
    return job;
  }
  return std::nullopt;
}

void AgentJobRunner::follow(const Job& job, const std::optional<ProcessId>& process, Done done) {
  const process::LaunchFolder folder = folder_of(job);
  const Millis limit = only_reads(job.kind) ? kLongestReading : kLongestJob;
  // The agent kills a command that ignores SIGTERM.
  deadlines_.try_emplace(job.id, loop_).first->second.after(limit, [this, folder] { agents_.signal(folder, SIGTERM); });
  agents_.watch(folder, process, [this, job, folder, done = std::move(done)](const Machine::AgentExit& ending) {
    Outcome outcome{problem_in(ending), ending.status || !ending.game_reason.empty(), ending.last_lines};
    if (!deadlines_.extract(job.id).mapped().armed()) outcome.problem = "the command took too long";
    if (outcome.problem.empty() && job.kind == JobKind::pull_programs) {
      outcome.problem = programs_.describe_missing(job.id);
    }
    unlink(unfinished_marker(folder).c_str());
    done(outcome);
  });
}

Result<> AgentJobRunner::save(const Json& images) {
  return io::replace_file(saved_path(setup_.state_dir), images.dump(), io::Lasts::a_power_cut);
}

}  // namespace fleet::node::ankor
