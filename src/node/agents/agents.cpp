#include "node/agents/agents.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <algorithm>
#include <csignal>
#include <set>

#include "base/text.h"
#include "io/process.h"
#include "node/agents/log_tail.h"
#include "node/agents/process_table.h"

namespace fleet::node {

namespace {

// A variable that marks the agent and every process that it starts.
std::string marker_of(const process::LaunchFolder& folder) { return "FLEET_LAUNCH_ID=" + folder.id(); }

// Empty unless the process is our own child.
std::optional<ExitStatus> reap(const io::Fd& process) {
  siginfo_t facts{};
  if (waitid(P_PIDFD, process.get(), &facts, WEXITED | WNOHANG) != 0 || facts.si_pid == 0) return std::nullopt;
  if (facts.si_code == CLD_EXITED) return ExitStatus{facts.si_status};
  return ExitStatus{128 + facts.si_status, io::signal_name(facts.si_status)};
}

}  // namespace

std::map<std::string, Agents::Running> Agents::find_running(const std::string& under,
                                                            const std::optional<UserRange>& users) {
  constexpr std::string_view kFlag = "--launch-dir=";
  const std::string ours = cat(kFlag, under);
  std::map<std::string, Running> found;
  each_process("cmdline", [&](const ProcessId& process, const std::vector<std::string_view>& arguments) {
    const auto argument = std::ranges::find_if(arguments, [&](std::string_view one) { return one.starts_with(ours); });
    // A folder further down, such as {data}, is a game's, which could then pose as an agent.
    if (argument == arguments.end() || argument->find('/', ours.size()) != std::string_view::npos) return;
    const process::LaunchFolder folder{std::string(argument->substr(kFlag.size()))};
    const std::optional<uid_t> user = real_user_of(process);
    if (!user || !(user == getuid() || user == folder.agents_user() || (users && users->is_an_agents(*user)))) return;
    // A wrapper has the same arguments as its agent. The wrapper is the older, and is the one to watch.
    const auto is_finish_flag = [](std::string_view one) { return one.starts_with("--finish="); };
    const Running agent{process, std::any_of(argument, std::find(argument, arguments.end(), "--"), is_finish_flag)};
    Running& oldest = found.try_emplace(folder.path(), agent).first->second;
    if (process.started < oldest.process.started) oldest = agent;
  });
  return found;
}

Result<ProcessId> Agents::start(AgentCommand agent, const process::LaunchFolder& folder) {
  process::Command& command = agent.command;
  if (agent.gives_up_root || agent.unit) {
    const Result<> written = folder.write_environment(join(command.environment, {"\0", 1}));
    if (!written) return written.error();
    command.environment = agent.unit ? std::vector<std::string>() : environment_with({});
    command.environment.push_back(cat(process::LaunchFolder::kEnvironmentVariable, "=", folder.path()));
  }
  command.environment.push_back(marker_of(folder));
  if (agent.unit) command = in_unit(command, *agent.unit);

  const std::string log_path = folder.log();
  // Linux lets not even root open another's file so in a sticky folder. The agent takes it again.
  if (agent.gives_up_root) std::ignore = lchown(log_path.c_str(), 0, 0);
  const io::Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const io::Fd log_file(
      open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!log_file) return io::system_error("cannot write ", log_path);

  const auto pid = process::spawn(command, {nothing.get(), log_file.get(), log_file.get()});
  if (!pid) return pid.error();
  return identify(*pid).value_or(ProcessId{.pid = *pid});
}

// An agent that was killed took its game's command with it, but not what a launcher had started, which holds the ports.
// A process may have lost either of its two marks, and may fork while we look.
void Agents::kill_all(const process::LaunchFolder& folder) {
  constexpr int kMaxLooks = 5;
  const std::string variable = marker_of(folder);
  const std::string limit = cat(" ", folder.mark(), " ");
  std::set<int64_t> killed;
  const auto end = [&](const ProcessId& process) {
    if (killed.insert(process.pid).second) send_signal(open_process(process), SIGKILL);
  };
  for (int look = 0; look < kMaxLooks; ++look) {
    const size_t before = killed.size();
    each_process("limits", [&](const ProcessId& process, const std::vector<std::string_view>& table) {
      if (!table.empty() && table.front().find(limit) != std::string_view::npos) end(process);
    });
    each_process("environ", [&](const ProcessId& process, const std::vector<std::string_view>& entries) {
      if (std::ranges::count(entries, variable) > 0) end(process);
    });
    if (killed.size() == before) return;
  }
}

void Agents::watch(const process::LaunchFolder& folder, const std::optional<ProcessId>& process, Ended ended) {
  await(watched_[folder.path()] = {folder.path(), std::move(ended)}, process);
}

void Agents::await(Watched& watched, const std::optional<ProcessId>& process) {
  watched.exit.reset();
  watched.process = process ? open_process(*process) : io::Fd();
  if (!watched.process) return loop_.post([this, &watched] { gone(watched); });
  watched.exit = std::make_unique<io::FdWatch>(loop_, watched.process.get());
  watched.exit->when_readable([this, &watched] { gone(watched); });
}

void Agents::gone(Watched& watched) {
  const process::LaunchFolder folder(watched.folder);
  Machine::AgentExit ending{reap(watched.process)};
  if (const auto recorded_status = folder.exit()) {
    ending.status = {*recorded_status};
  } else if (const auto running = find_running(folder.path()); running.contains(folder.path())) {
    watched.has_outlived_wrapper = true;
    await(watched, running.at(folder.path()).process);
    if (watched.last_signal != 0) send_signal(watched.process, watched.last_signal);
    return;
  } else {
    std::ignore = folder.take_environment();  // Without it, an agent whose unit has yet to start will not.
    kill_all(folder);
    if (watched.has_outlived_wrapper) ending.status = {.code = 1, .is_known = false};
  }
  ending.last_lines = last_lines(folder, wire::kMaxLastLines);
  ending.has_work_left = folder.has_work_left();
  if (const auto game = folder.game_end()) {
    ending.game_reason = game->reason;
    ending.game_code = game->code;
  }
  const auto last = watched_.extract(folder.path());
  last.mapped().ended(ending);
}

void Agents::signal(const process::LaunchFolder& folder, int signal) {
  if (const auto found = watched_.find(folder.path()); found != watched_.end()) {
    if (signal != process::LaunchFolder::kNewsSignal) found->second.last_signal = signal;
    send_signal(found->second.process, signal);
  }
}

process::LaunchFolder folder_of(const std::string& state_dir, const SlotOccupant& occupant) {
  return process::LaunchFolder(cat(state_dir, "/launches/", occupant.id, ".", occupant.slot));
}

std::vector<std::string> environment_with(const wire::ByName<std::string>& own) {
  std::vector<std::string> entries = process::own_environment();
  std::erase_if(entries, [&](std::string_view entry) {
    return entry.starts_with("FLEET_") || own.contains(entry.substr(0, entry.find('=')));
  });
  for (const auto& [name, value] : own) entries.push_back(cat(name, "=", value));
  return entries;
}

}  // namespace fleet::node
