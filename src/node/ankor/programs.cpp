#include "node/ankor/programs.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>

#include "base/json.h"
#include "io/log.h"
#include "io/loop.h"
#include "io/process.h"
#include "net/sha256.h"
#include "process/spawn.h"

namespace fleet::node::ankor {

namespace {

constexpr std::array kPrograms = {"fleet-node", "fleet-agent", "fleet-fetch"};

std::string hash_of(const std::string& path) {
  const auto hash = net::sha256_of_file(path);
  return hash ? *hash : "";
}

Json read_choice(const std::string& path) {
  const auto text = io::read_file(path);
  const auto choice = text ? Json::parse(*text) : text.error();
  return choice ? *choice : Json();
}

}  // namespace

std::string Programs::running() const {
  const std::string own = io::program_beside_us("");
  const std::string root = folder_of("");
  return own.starts_with(root) ? own.substr(root.size(), own.size() - root.size() - 1) : "";
}

std::string Programs::describe_missing(const std::string& job) const {
  for (const char* name : kPrograms) {
    if (access(cat(folder_of(job), "/", name).c_str(), X_OK) != 0) {
      return cat("the command left no ", name, " in its folder");
    }
  }
  return "";
}

bool Programs::match_ours(const std::string& job) const {
  return std::ranges::all_of(kPrograms, [&](const char* name) {
    return hash_of(cat(folder_of(job), "/", name)) == hash_of(io::program_beside_us(name));
  });
}

Error Programs::become(const std::string& job, Arguments arguments) const {
  arguments.front() = folder_of(job) + "/fleet-node";
  std::vector<char*> words;
  for (std::string& word : arguments) words.push_back(word.data());
  words.push_back(nullptr);
  io::finish_process(0);
  io::restore_open_file_limit();  // The new program passes the original limit on to games.
  execv(words.front(), words.data());
  Error error = io::system_error("cannot run ", arguments.front());
  io::raise_open_file_limit();
  return error;
}

void Programs::hand_over(const Arguments& arguments) const {
  const Json choice = read_choice(choice_path());
  if (!running().empty() || choice["job"].text().empty()) return;
  // One that an earlier node's user has written could have been a game's.
  struct stat facts{};
  const bool is_ours = lstat(choice_path().c_str(), &facts) == 0 && facts.st_uid == geteuid();
  if (is_ours && choice["replaces"] == hash_of("/proc/self/exe")) {
    return log::warn(become(choice["job"].text(), arguments).message);
  }
  log::info("this program was installed after the last self-update, and takes its place");
  unlink(choice_path().c_str());
}

Result<> Programs::run_trial(const std::string& job, Arguments arguments) const {
  arguments.front() = folder_of(job) + "/fleet-node";
  arguments.emplace_back("--on-trial");
  io::Loop loop;
  pid_t pid = 0;
  Result<> verdict;
  const Time began = loop.now();
  Timer deadline(loop);
  const auto end = [&](int signal, Error why) {
    verdict = std::move(why);
    kill(pid, signal);
    deadline.after(kLeastTrial, [&] { kill(pid, SIGKILL); });
  };
  loop.on_signals({SIGTERM, SIGINT, SIGQUIT},
                  [&](int signal) { end(signal, {"the node was stopped during its trial", "stopped"}); });
  // Agents that we started are still our children.
  loop.on_signals({SIGCHLD}, [&](int) {
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (child != pid) continue;
      const bool passed = WIFEXITED(status) && WEXITSTATUS(status) == kPassedTrial && loop.now() >= began + kLeastTrial;
      const std::string how = WIFEXITED(status) ? cat("exited with status ", WEXITSTATUS(status))
                                                : "was ended by " + io::signal_name(WTERMSIG(status));
      if (verdict && !passed) {
        verdict = Error{cat("the new fleet-node ", how, " after ", whole_seconds(loop.now() - began), " s")};
      }
      loop.stop();
    }
  });
  const auto started = process::spawn({.arguments = arguments, .environment = process::own_environment()},
                                      {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  if (!started) return started.error();
  pid = *started;
  deadline.after(kLongestTrial, [&] { end(SIGKILL, {"the new fleet-node was not welcomed within 60 s"}); });
  loop.run();
  return verdict;
}

Error Programs::try_out(const std::string& job, const Arguments& arguments) const {
  const std::string state_path = state_dir_ + "/state.json";
  const auto state = io::read_file(state_path);
  const Json before = read_choice(choice_path());
  Result<> passed = run_trial(job, arguments);
  if (passed) {
    const Json choice{{"format", 1},
                      {"job", job},
                      {"replaces", running().empty() ? Json(hash_of("/proc/self/exe")) : before["replaces"]}};
    passed = io::replace_file(choice_path(), choice.dump(), io::Lasts::a_power_cut);
  }
  Error error = passed ? become(job, arguments) : passed.error();
  // The trial may have saved a later format. Restoring is safe: it launched nothing, and we find its exits again.
  if (state) std::ignore = io::replace_file(state_path, *state);
  if (passed) std::ignore = io::replace_file(choice_path(), before.dump());
  return error;
}

}  // namespace fleet::node::ankor
