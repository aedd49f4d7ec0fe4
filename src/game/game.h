#pragma once

#include "game/input.h"
#include "game/output.h"
#include "game/stop_ladder.h"
#include "process/process_tree.h"
#include "process/spawn.h"

namespace fleet::game {

// The wrapped game: one process at a time, with its streams and all that it starts.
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

  Result<> launch(const process::Command& command);
  void stop() { ladder_.begin(); }
  void hurry_stop() { ladder_.hurry(); }
  void forward(int signal) const;
  bool type_line(std::string_view line) { return input_.type_line(line); }

 private:
  void take(StopLadder::Step step);
  void send_stop_commands();
  void check_stopped();

  process::ProcessTree& processes_;
  const config::Config& config_;
  Events events_;
  Input input_;
  Output out_;
  Output err_;
  StopLadder ladder_;
  pid_t group_ = 0;  // The command's pid, until the game has stopped.
  bool running_ = false;
};

}  // namespace fleet::game
