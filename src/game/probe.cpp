#include "game/probe.h"

#include <fcntl.h>
#include <charconv>
#include <csignal>

#include "base/text.h"
#include "io/fd.h"
#include "io/log.h"

namespace fleet::game {

namespace {

using config::Check;

// Read from the kernel's tables: connecting would show up as a player, and binding could take the port from the game.
bool is_bound(uint16_t port) {
  constexpr size_t kMaxTableBytes = 64 << 20;
  constexpr std::string_view kListening = "0A";
  for (const std::string_view table : {"udp", "udp6", "tcp", "tcp6"}) {
    const auto text = io::read_file(cat("/proc/net/", table), kMaxTableBytes);
    if (!text) continue;
    for (const std::string_view row : split(*text, '\n')) {
      const auto fields = split(trim(row), ' ');  // "0: 0100007F:1E61 00000000:0000 0A ..."
      if (fields.size() < 4 || fields[1].size() < 4) continue;
      uint16_t local = 0;
      std::from_chars(fields[1].end() - 4, fields[1].end(), local, 16);
      if (local == port && (table.starts_with("udp") || fields[3] == kListening)) return true;
    }
  }
  return false;
}

}  // namespace

Probe::Probe(io::Loop& loop, Family& family, const config::Health& settings, uint16_t port,
             std::function<void(bool)> report)
    : family_(family), settings_(settings), port_(port), report_(std::move(report)), period_(loop), eager_(loop) {
  if (settings.check == Check::log) log_pattern_.emplace(settings.log_pattern);
}

void Probe::start(const Command& game) {
  awaits_line_ = true;
  if (settings_.check == Check::port) {
    eager_.every(kEagerPeriod, [this] {
      if (!is_bound(port_)) return;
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
  if (settings_.check == Check::port) return report_(is_bound(port_));
  if (kill_command()) report_(false);
  run_command();
}

void Probe::run_command() {
  // A pipe with no writer reads as empty, and works in a root that has no /dev.
  auto nothing = io::make_pipe();
  const io::Fd null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const int sink = null ? null.get() : STDERR_FILENO;
  const auto pid = nothing ? spawn(command_, {nothing->read.get(), sink, sink}) : nothing.error();
  if (!pid) {
    log::warn("health.command: ", pid.error().message);
    return report_(false);
  }
  command_pid_ = *pid;
  family_.expect(*pid, [this](const session::ExitStatus& status) {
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
