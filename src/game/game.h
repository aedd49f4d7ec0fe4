#pragma once

#include "config/config.h"
#include "game/input.h"
#include "game/output.h"
#include "process/process_tree.h"
#include "process/spawn.h"

namespace fleet::game {

// The wrapped game: one process at a time, with its streams and all that it starts.
//
// It is stopped by its stop commands or its SDK, then a signal, then SIGKILL. Each step has its own deadline, whatever
// the one before is stuck on. The signal goes to the command alone at first, so that a launcher can stop its game in
// its own way, and to the rest half-way through.
class Game {
 public:
  struct Events {
    process::ProcessTree::Exited exited;
    Task stopped;                                           // After exited, once its descendants are gone too.
    Output::OnLine line;                                    // May be null.
    std::function<void(Task undelivered)> stop_by_console;  // Sends the stop commands.
  };

  Game(io::Loop& loop, process::ProcessTree& processes, const config::Config& config,
       std::atomic<uint64_t>& dropped_bytes, Events events);

  Result<> launch(const process::Command& command, bool has_own_cgroup);
  void stop(Time kill_by, bool is_asked);  // Called again, it can only shorten the ladder.
  void hurry_stop();
  void forward(int signal) const;
  std::vector<pid_t> processes() const;  // Those from which all the others descend.
  bool type_line(std::string_view line) { return input_.type_line(line); }

 private:
  enum class Step : uint8_t { idle, command, signal_command, signal_rest, kill };

  void reach(Step step);
  void go_on_at(Time time);
  void take(Step step);
  Millis timeout_for(Step step);
  void send_stop_commands();
  void check_stopped();
  pid_t command_pid() const;

  io::Loop& loop_;
  process::ProcessTree& processes_;
  const config::Config& config_;
  Events events_;
  Input input_{loop_};
  Output out_;
  Output err_;
  pid_t group_ = 0;  // The pid of the command or its sandbox, until the game has stopped.
  bool running_ = false;
  bool is_sandboxed_ = false;
  Step step_ = Step::idle;
  Timer next_step_{loop_};
  Time next_step_at_;
  Time kill_at_;
  Time kill_by_ = kNever;
};

}  // namespace fleet::game
