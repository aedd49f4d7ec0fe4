#include "node/agents/process_table.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "io/thread.h"
#include "process/process_stat.h"

namespace fleet::node {

namespace {

const std::string& boot_id() {
  static const auto text = io::read_file("/proc/sys/kernel/random/boot_id");
  static const std::string id(text ? trim(*text) : "");
  return id;
}

}  // namespace

std::optional<ProcessId> identify(int64_t pid) {
  const auto stat = process::read_stat(pid);
  if (!stat) return std::nullopt;
  return ProcessId{boot_id(), pid, stat->started};
}

io::Fd open_process(const ProcessId& process) {
  io::Fd handle(static_cast<int>(syscall(SYS_pidfd_open, process.pid, 0)));
  // Checked afterwards, so that the pid cannot have passed on in between.
  return identify(process.pid) == process ? std::move(handle) : io::Fd();
}

void send_signal(const io::Fd& process, int signal) {
  syscall(SYS_pidfd_send_signal, process.get(), signal, nullptr, 0);
}

void each_process(const char* file,
                  const std::function<void(const ProcessId&, const std::vector<std::string_view>&)>& visit) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const auto pid = parse_integer(entry->path().filename().native());
    const auto process = pid ? identify(*pid) : std::nullopt;
    const auto text = process ? io::read_file(entry->path() / file) : Error();
    if (text) visit(*process, split(*text, '\0'));
  }
}

std::optional<uid_t> real_user_of(const ProcessId& process) {
  constexpr std::string_view kLabel = "\nUid:\t";
  const auto status = io::read_file(cat("/proc/", process.pid, "/status"));
  const size_t at = status ? status->find(kLabel) : std::string::npos;
  if (at == std::string::npos) return std::nullopt;
  return std::optional<uid_t>(parse_integer(split(std::string_view(*status).substr(at + kLabel.size()), '\t').front()));
}

// A process with the agent's ids can signal both users and no other, and the game cannot stop it.
void kill_all_of_users(uid_t agent, uid_t game) {
  if (agent == 0 || game == 0) return;
  const io::BlockedSignals blocked;
  const pid_t child = fork();
  if (child == 0) {
    if (setresuid(agent, game, agent) == 0) kill(-1, SIGKILL);
    _exit(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
}

}  // namespace fleet::node
