#include "game/probe.h"

#include <fcntl.h>
#include <csignal>

#include "base/text.h"
#include "io/fd.h"
#include "io/log.h"

namespace fleet::game {

using config::Check;

Probe::Probe(io::Loop& loop, process::Family& family, const config::Health& settings,
             std::function<bool()> game_has_port, std::function<void(bool)> report)
    : family_(family),
      settings_(settings),
      game_has_port_(std::move(game_has_port)),
      report_(std::move(report)),
      period_(loop),
      eager_(loop) {
  if (settings.check == Check::log) log_pattern_.emplace(settings.log_pattern);
}

void Probe::start(const process::Command& game) {
  awaits_line_ = true;
  if (settings_.check == Check::port) {
    eager_.every(kEagerPeriod, [this] {
      if (!game_has_port_()) return;
      eager_.cancel();
      report_(true);
    });
  } else if (settings_.check == Check::exec) {
    command_ = game;
    command_.arguments = settings_.command;
    run_command();
  } else {
    return;
  }
  period_.every(settings_.interval, [this] { check(); });
}

void Probe::stop() {
  awaits_line_ = false;
  period_.cancel();
  eager_.cancel();
  kill_command();
}

void Probe::saw_line(std::string_view line) {
  if (!awaits_line_ || !log_pattern_ || !log_pattern_->found_in(printable(line))) return;
  awaits_line_ = false;
  report_(true);
}

void Probe::check() {
  if (settings_.check == Check::port) return report_(game_has_port_());
  if (kill_command()) report_(false);
  run_command();
}

void Probe::run_command() {
  // A pipe with no writer reads as empty, and works in a root that has no /dev.
  auto nothing = io::make_pipe();
  const io::Fd null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const int sink = null ? null.get() : STDERR_FILENO;
  const auto pid = nothing ? process::spawn(command_, {nothing->read.get(), sink, sink}) : nothing.error();
  if (!pid) {
    log::warn("health.command: ", pid.error().message);
    return report_(false);
  }
  command_pid_ = *pid;
  family_.expect(*pid, [this](const ExitStatus& status) {
    kill_command();  // What it left behind.
    report_(status.code == 0);
  });
}

bool Probe::kill_command() {
  if (command_pid_ == 0) return false;
  family_.forget(command_pid_);
  kill(-std::exchange(command_pid_, 0), SIGKILL);
  return true;
}

}  // namespace fleet::game
