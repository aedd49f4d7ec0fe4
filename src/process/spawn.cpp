#include "process/spawn.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Boost.Process 1.81 needs these first, in this order.
#define BOOST_PROCESS_USE_STD_FS
#define BOOST_PROCESS_V2_SEPARATE_COMPILATION
// clang-format off
#include <boost/optional.hpp>
#include <boost/type_traits.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/src.hpp>
// clang-format on

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"
#include "io/program_file.h"
#include "io/thread.h"

namespace fleet::process {
namespace {

using boost::system::error_code;
using Launcher = boost::process::v2::posix::default_launcher;
using Path = std::filesystem::path;

// What is really wrong when `program` fails to start with that errno, where its text would mislead. Otherwise empty.
std::string explain_start_failure(const Command& command, const std::string& program, int number) {
  const std::string head =
      io::head_of(io::Fd(open((Path(command.folder) / program).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
  const std::string_view flaw = io::flaw_of_program(head);
  if (number == EACCES && getuid() != geteuid()) {
    if (!head.empty() && !flaw.empty()) return std::string(flaw);  // Which is why the node gave it no execute bit.
    return cat("Permission denied to user ", geteuid(), ", whom this server runs as");
  }
  if (number != ENOENT && number != ENOEXEC) return "";
  if (!command.folder.empty() && access(command.folder.c_str(), F_OK) != 0) return "that folder does not exist";
  if (head.empty() && number == ENOENT) return "";
  if (!flaw.empty()) return std::string(flaw);
  if (head.starts_with("\177ELF")) {
    return number == ENOENT ? "its loader is missing: it needs another C library, or 32-bit support"
                            : "it was built for another processor";
  }
  const std::string_view line = std::string_view(head).substr(0, head.find('\n'));
  return cat("its interpreter ", split(trim(line.substr(2)), ' ').front(), " cannot be run");
}

// Boost's hooks. on_exec_setup runs between fork and exec, where only system calls are safe.
struct ChildSetup {
  const Command& command;
  Streams streams;
  std::vector<const char*> arguments;
  std::vector<const char*> environment;

  error_code on_setup(Launcher& launcher, const Path& /*program*/, const char* const*& argv) const {
    launcher.env = environment.data();
    argv = arguments.data();
    return {};
  }

  // All three of its ids are set, so that it has no way back to our real user. By system call, since glibc would signal
  // any other thread, and that signal's handler has been reset.
  bool change_user() const {
    const auto user = static_cast<uid_t>(command.uid.value_or(geteuid()));
    const bool is_another = user != geteuid() || (command.gid && *command.gid != getegid());
    const auto group = is_another ? static_cast<gid_t>(command.gid.value_or(user)) : getegid();
    return (!is_another || syscall(SYS_setgroups, 1, &group) == 0) &&
           syscall(SYS_setresgid, group, group, group) == 0 && syscall(SYS_setresuid, user, user, user) == 0;
  }

  error_code on_exec_setup(Launcher& /*launcher*/, const Path& /*program*/, const char* const*& /*argv*/) const {
    // Boost would pass on our descriptors, and the signals that we block or ignore.
    // By system call, since glibc will not touch the two that it keeps for itself, and `make` leaves those ignored.
    const struct sigaction by_default{};
    for (int number = 1; number < NSIG; ++number) syscall(SYS_rt_sigaction, number, &by_default, nullptr, NSIG / 8);
    sigset_t none;
    sigemptyset(&none);
    io::restore_open_file_limit();
    const auto most = static_cast<rlim_t>(command.max_processes.value_or(0));
    const rlimit processes{most, most};
    if (command.max_processes) setrlimit(RLIMIT_NPROC, &processes);  // It fails only if ours is lower.
    if (rlimit core{}; command.max_core_bytes && getrlimit(RLIMIT_CORE, &core) == 0) {
      core.rlim_cur = std::min(core.rlim_max, static_cast<rlim_t>(*command.max_core_bytes));
      setrlimit(RLIMIT_CORE, &core);
    }
    const bool done =
        setsid() >= 0 && dup2(streams.in, STDIN_FILENO) >= 0 && dup2(streams.out, STDOUT_FILENO) >= 0 &&
        dup2(streams.err, STDERR_FILENO) >= 0 && close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
        (!streams.in_is_terminal || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0) && change_user() &&
        (command.folder.empty() || chdir(command.folder.c_str()) == 0) &&
        (command.outlives_us || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) &&  // After setuid, which clears it.
        pthread_sigmask(SIG_SETMASK, &none, nullptr) == 0;
    return done ? error_code() : error_code(errno, boost::system::system_category());
  }

  // Boost would call exit(), and run our destructors in the child.
  [[noreturn]] static void on_exec_error(Launcher& /*launcher*/, const Path& /*program*/, const char* const*& /*argv*/,
                                         const error_code& /*error*/) {
    _exit(127);
  }
};

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::string locate(const Command& command) {
  const std::string& name = command.arguments.front();
  if (name.find('/') != std::string::npos) return name;
  const std::string search = io::environment("PATH");
  for (const std::string_view folder :
       split(search.empty() ? std::string_view("/usr/local/bin:/usr/bin:/bin") : search, ':')) {
    const Path candidate = Path(folder) / name;
    if (faccessat(AT_FDCWD, (Path(command.folder) / candidate).c_str(), X_OK, AT_EACCESS) == 0) return candidate;
  }
  return "";
}

Result<pid_t> spawn(const Command& command, Streams streams) {
  if (!command.sandbox.empty()) {
    Command outer = command;
    outer.arguments = std::exchange(outer.sandbox, {});
    outer.arguments.insert(outer.arguments.end(), command.arguments.begin(), command.arguments.end());
    return spawn(outer, streams);
  }
  const std::string failure =
      cat("cannot start ", command.arguments.front(), command.folder.empty() ? "" : " in ", command.folder);
  const std::string program = locate(command);
  if (program.empty()) {
    return Error{failure + ": it is not on the PATH (write ./NAME for a file in the folder)", "ENOENT"};
  }

  const auto describe = [&](int number) {
    Error error = io::describe_errno(number, failure);
    if (const std::string cause = explain_start_failure(command, program, number); !cause.empty()) {
      error.message = cat(failure, ": ", cause);
    }
    return error;
  };

  // Blocked until the child has reset its handlers: ours would report its signals as our own.
  const io::BlockedSignals blocked;
  try {
    boost::asio::io_context unused;  // Not the loop's, whose descriptors Boost would reopen around the fork.
    error_code error;
    auto child =
        Launcher()(unused, error, program, std::vector<std::string>(),
                   ChildSetup{command, streams, pointers_to(command.arguments), pointers_to(command.environment)});
    const pid_t pid = child.id();
    child.detach();  // Its destructor would kill the child, and its wait would race with the reaper.
    return error ? Result<pid_t>(describe(error.value())) : pid;
  } catch (const boost::system::system_error& thrown) {
    return describe(thrown.code().value());
  }
}

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

}  // namespace fleet::process
