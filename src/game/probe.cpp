#include "game/probe.h"

#include "base/text.h"
#include "io/log.h"

namespace fleet::game {

using config::Check;

Probe::Probe(io::Loop& loop, process::ProcessTree& processes, const config::Health& settings,
             std::function<bool()> game_has_port, std::function<void(bool)> report)
    : side_(loop, processes, SideCommand::Keeps::nothing),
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
  side_.kill();
}

void Probe::saw_line(std::string_view line) {
  if (!awaits_line_ || !log_pattern_ || !log_pattern_->found_in(printable(line))) return;
  awaits_line_ = false;
  report_(true);
}

void Probe::check() {
  if (settings_.check == Check::port) return report_(game_has_port_());
  if (side_.kill()) report_(false);
  run_command();
}

void Probe::run_command() {
  const Result<> started =
      side_.run(command_, [this](const ExitStatus& status, const std::string&) { report_(status.code == 0); });
  if (started) return;
  log::warn("health.command: ", started.error().message);
  report_(false);
}

}  // namespace fleet::game
