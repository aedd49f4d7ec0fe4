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

void Probe::start(process::Command command) {
  awaits_line_ = true;
  const Seconds interval = settings_.interval.value_or(config::Health::kUsualInterval);
  if (settings_.check == Check::port) {
    eager_.every(kEagerPeriod, [this] {
      if (!game_has_port_()) return;
      eager_.cancel();
      report_(true);
    });
    period_.every(interval, [this] { report_(game_has_port_()); });
  } else if (settings_.check == Check::exec) {
    command.arguments = settings_.command;
    run(command);
    period_.every(interval, [this, command] { run(command); });
  }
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

void Probe::run(const process::Command& command) {
  if (side_.kill()) report_(false);
  const Result<> started =
      side_.run(command, [this](const ExitStatus& status, const std::string&) { report_(status.code == 0); });
  if (started) return;
  log::warn("health.command: ", started.error().message);
  report_(false);
}

}  // namespace fleet::game
