#include "process/output_of.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include "base/text.h"
#include "io/fd.h"
#include "io/loop.h"

namespace fleet::process {

namespace {

off_t size_of(const io::Fd& file) {
  struct stat facts{};
  return fstat(file.get(), &facts) == 0 ? facts.st_size : 0;
}

std::string tail_of(const io::Fd& file, off_t most) {
  const off_t size = size_of(file);
  std::string text(std::min(size, most), '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), size - std::ssize(text)), 0));
  return text;
}

}  // namespace

Result<std::string> output_of(const std::vector<std::string>& arguments, Millis timeout,
                              const std::function<bool()>& goes_on, std::optional<int64_t> uid,
                              std::string_view input) {
  constexpr int kLookMs = 100;
  constexpr off_t kMostPrinted = 64 << 20;  // It is kept in memory.
  const io::Fd given(memfd_create("input", MFD_CLOEXEC));
  if (!io::write_all(given.get(), input) || lseek(given.get(), 0, SEEK_SET) != 0) {
    return io::system_error("cannot run ", arguments.front());
  }
  const io::Fd output(memfd_create("output", MFD_CLOEXEC));
  const io::Fd errors(memfd_create("errors", MFD_CLOEXEC));
  Command command{.arguments = arguments, .environment = own_environment(), .uid = uid};
  std::erase_if(command.environment, [](const std::string& entry) { return entry.starts_with("FLEET_"); });
  const auto pid = spawn(command, {given.get(), output.get(), errors.get()});
  if (!pid) return pid.error();

  const io::Fd process(static_cast<int>(syscall(SYS_pidfd_open, *pid, 0)));
  const Time deadline = io::now() + timeout;
  int status = 0;
  for (pollfd exit{process.get(), POLLIN, 0}; waitpid(*pid, &status, WNOHANG) == 0; poll(&exit, 1, kLookMs)) {
    const bool is_endless = size_of(output) + size_of(errors) > kMostPrinted;
    if (!is_endless && io::now() < deadline && (!goes_on || goes_on())) continue;
    kill(-*pid, SIGKILL);
    waitpid(*pid, nullptr, 0);
    if (is_endless) return Error{arguments.front() + " prints without end", "lost"};
    return Error{cat(arguments.front(), " did not finish within ", whole_seconds(timeout), " s"), "lost"};
  }
  if (status == 0) return tail_of(output, io::kMaxFileBytes);
  const std::string said(trim(tail_of(errors, 2000)));
  return Error{said.empty() ? arguments.front() + " has failed, and does not say why"
                            : printable(said.substr(said.rfind('\n') + 1)),
               "failed"};
}

}  // namespace fleet::process
