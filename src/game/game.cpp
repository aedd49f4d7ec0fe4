#include "game/game.h"

#include <fcntl.h>
#include <pty.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>

#include "io/log.h"
#include "process/resource_meter.h"

namespace fleet::game {

namespace {

constexpr std::array kStopSignalNumbers = {SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2};
static_assert(kStopSignalNumbers.size() == config::kStopSignals.size());

struct StandardPipes {
  io::Pipe in;
  io::Pipe out;
  io::Pipe err;
};

// Raw, so that output stays byte for byte, and nothing is echoed.
Result<> open_terminal(StandardPipes& standard_pipes) {
  termios raw{};
  cfmakeraw(&raw);
  const winsize size{.ws_row = 50, .ws_col = 200};
  int ours = -1;
  int theirs = -1;
  if (openpty(&ours, &theirs, nullptr, &raw, &size) != 0) return io::system_error("game.tty: cannot open a terminal");
  standard_pipes.in = {.read = io::Fd(theirs), .write = io::Fd(ours)};
  standard_pipes.out = {.read = io::Fd(dup(ours)), .write = io::Fd(dup(theirs))};
  return {};
}

Result<StandardPipes> make_plumbing(const config::Game& settings) {
  StandardPipes standard_pipes;
  for (io::Pipe* pipe : {&standard_pipes.in, &standard_pipes.out, &standard_pipes.err}) {
    auto made = io::make_pipe();
    if (!made) return made.error();
    *pipe = std::move(*made);
  }
  if (const Result<> opened = settings.tty ? open_terminal(standard_pipes) : Result<>(); !opened) return opened.error();
  // So that a game that is another user can still open /dev/stdout.
  for (const io::Fd* end : {&standard_pipes.in.read, &standard_pipes.out.write, &standard_pipes.err.write}) {
    if (settings.uid) std::ignore = fchown(end->get(), static_cast<uid_t>(*settings.uid), -1);
  }
  return standard_pipes;
}

// When their unit runs out of memory, the kernel is to pick the game and not its agent, however small its processes
// are.
void offer_to_oom_killer(pid_t game) {
  const io::Fd score(open(cat("/proc/", game, "/oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC));
  if (score) io::write_all(score.get(), "500");
}

}  // namespace

Game::Game(io::Loop& loop, process::ProcessTree& processes, const config::Config& config,
           std::atomic<uint64_t>& dropped_bytes, Events events)
    : loop_(loop),
      processes_(processes),
      config_(config),
      events_(std::move(events)),
      out_(loop, io::OutputStream::out(), dropped_bytes, events_.line),
      err_(loop, io::OutputStream::err(), dropped_bytes, events_.line) {
  processes_.after_reaping([this] { check_stopped(); });
}

Result<> Game::launch(const process::Command& command, bool has_own_cgroup) {
  auto standard_pipes = make_plumbing(config_.game);
  if (!standard_pipes) return standard_pipes.error();
  const int64_t oom_kills = process::count_oom_kills();
  const auto pid = process::spawn(command, {.in = standard_pipes->in.read.get(),
                                            .out = standard_pipes->out.write.get(),
                                            .err = standard_pipes->err.write.get(),
                                            .in_is_terminal = config_.game.tty});
  if (!pid) return pid.error();

  if (getuid() != geteuid()) offer_to_oom_killer(*pid);
  log::info("started ", command.arguments.front(), " as pid ", *pid);
  group_ = *pid;
  running_ = true;
  is_sandboxed_ = !command.sandbox.empty();
  input_.attach(std::move(standard_pipes->in.write));
  out_.attach(std::move(standard_pipes->out.read));
  err_.attach(std::move(standard_pipes->err.read));
  processes_.expect(*pid, [this, oom_kills, has_own_cgroup](ExitStatus status) {
    // A launcher may hide how its game has ended. In a cgroup that is shared, the kill may have been a neighbour's.
    status.ran_out_of_memory =
        (has_own_cgroup || status.code == 128 + SIGKILL) && process::count_oom_kills() > oom_kills;
    running_ = false;
    out_.drain();  // Its last words are part of the report of a crash.
    err_.drain();
    events_.exited(status);
  });
  return {};
}

void Game::check_stopped() {
  if (running_ || group_ == 0) return;
  if (processes_.any_left(group_)) {
    if (step_ == Step::idle) {
      log::warn(
          "the command has exited and left processes behind, which are now stopped: a launcher must stay in the "
          "foreground");
    }
    return reach(Step::signal_rest);
  }
  step_ = Step::idle;
  next_step_.cancel();
  group_ = 0;
  input_.detach();
  out_.detach();
  err_.detach();
  events_.stopped();
}

void Game::stop(Time kill_by, bool is_asked) {
  kill_by_ = kill_by;
  if (step_ == Step::idle) {
    return reach(config_.stop.commands.empty() && !is_asked ? Step::signal_command : Step::command);
  }
  kill_at_ = std::min(kill_at_, kill_by);
  go_on_at(std::min<Time>(next_step_at_, loop_.now() + timeout_for(step_)));
}

void Game::hurry_stop() {
  if (step_ != Step::idle) reach(step_ == Step::command ? Step::signal_command : Step::kill);
}

void Game::reach(Step step) {
  if (group_ == 0) return;  // The game exited before the order to stop arrived.
  if (step > step_) take(step);
}

Millis Game::timeout_for(Step step) {
  constexpr Millis kKillRepeat = 100ms;  // For whatever was forked while we looked.
  if (step == Step::command) return config_.stop.time_for_command(kill_by_ - loop_.now());
  if (step == Step::kill) return kKillRepeat;
  if (step_ < Step::signal_command) kill_at_ = std::min<Time>(loop_.now() + config_.stop.term_timeout, kill_by_);
  const Millis left = kill_at_ - loop_.now();
  return step == Step::signal_command ? left / 2 : left;
}

void Game::go_on_at(Time time) {
  next_step_at_ = time;
  next_step_.at(time, [this] { take(step_ == Step::kill ? step_ : static_cast<Step>(static_cast<int>(step_) + 1)); });
}

void Game::take(Step step) {
  go_on_at(loop_.now() + timeout_for(step));
  step_ = step;
  if (step == Step::command) return send_stop_commands();
  if (step == Step::kill) {
    if (running_) log::warn("the game has not stopped: sending SIGKILL");
    return processes_.signal_all(group_, SIGKILL);
  }
  const int signal = kStopSignalNumbers[static_cast<size_t>(config_.stop.signal)];
  // The command gets the signal only once: many games take a second as the order to quit without saving.
  if (step == Step::signal_command) {
    forward(signal);
  } else {
    processes_.signal_all(group_, signal, running_ ? std::vector{group_, command_pid()} : std::vector<pid_t>());
  }
  kill(-group_, SIGCONT);  // A suspended process would never handle the signal.
}

void Game::send_stop_commands() {
  if (config_.stop.commands.empty()) return;
  const Task undelivered = [this, group = group_] {
    if (group_ != group || step_ != Step::command) return;
    log::warn("the shutdown command could not be delivered: sending ",
              name_of(config_.stop.signal, config::kStopSignals));
    reach(Step::signal_command);
  };
  if (config_.stop.via == config::ShutdownVia::console) return events_.stop_by_console(undelivered);
  if (!std::ranges::all_of(config_.stop.commands, [this](const std::string& line) { return type_line(line); })) {
    undelivered();
  }
}

pid_t Game::command_pid() const {
  const auto members = is_sandboxed_ ? processes_.descendants() : std::nullopt;
  if (!members) return group_;
  const auto child = std::ranges::find(*members, group_, &process::ProcessTree::Member::parent);
  return child == members->end() ? group_ : child->pid;
}

std::vector<pid_t> Game::processes() const {
  if (!running_) return {};
  std::vector<pid_t> roots = processes_.orphans();
  roots.push_back(group_);
  return roots;
}

void Game::forward(int signal) const {
  if (running_) kill(command_pid(), signal);
}

}  // namespace fleet::game
