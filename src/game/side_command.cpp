#include "game/side_command.h"

#include <fcntl.h>
#include <unistd.h>
#include <array>
#include <csignal>

namespace fleet::game {

Result<> SideCommand::run(const process::Command& command, Done done) {
  kill();
  // A pipe with no writer reads as empty, and works in a root that has no /dev.
  auto nothing = io::make_pipe();
  auto kept = nothing ? io::make_pipe() : nothing.error();
  if (!kept) return kept.error();
  const io::Fd null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const auto sink_for = [&](Keeps stream) {
    return keeps_ == stream ? kept->write.get() : null ? null.get() : STDERR_FILENO;
  };
  const auto pid = process::spawn(command, {nothing->read.get(), sink_for(Keeps::output), sink_for(Keeps::errors)});
  if (!pid) return pid.error();
  pid_ = *pid;
  kept_.clear();
  pipe_ = std::move(kept->read);
  io::set_nonblocking(pipe_.get());
  watch_ = std::make_unique<io::FdWatch>(loop_, pipe_.get());
  await_output();
  processes_.expect(*pid, [this, done = std::move(done)](const ExitStatus& status) {
    while (kept_.size() < kMaxOutputBytes && read_piece()) continue;
    kill();
    done(status, std::exchange(kept_, {}));
  });
  return {};
}

bool SideCommand::read_piece() {
  std::array<char, 4096> piece{};
  const ssize_t count = read(pipe_.get(), piece.data(), piece.size());
  if (count > 0) kept_.append(piece.data(), std::min<size_t>(count, kMaxOutputBytes - kept_.size()));
  return count > 0;
}

void SideCommand::await_output() {
  watch_->when_readable([this] {
    if (read_piece()) await_output();
  });
}

bool SideCommand::kill() {
  if (pid_ == 0) return false;
  processes_.forget(pid_);
  ::kill(-std::exchange(pid_, 0), SIGKILL);
  watch_.reset();
  pipe_ = {};
  return true;
}

}  // namespace fleet::game
