#pragma once

#include "io/fd.h"
#include "process/process_tree.h"
#include "process/spawn.h"

namespace fleet::game {

// One of the operator's commands at a time, run beside the game. What it leaves behind is killed.
class SideCommand {
 public:
  static constexpr size_t kMaxOutputBytes = 64 << 10;  // The rest is dropped.

  enum class Keeps : uint8_t { nothing, output, errors };
  using Done = std::function<void(const ExitStatus& status, const std::string& kept)>;

  SideCommand(io::Loop& loop, process::ProcessTree& processes, Keeps keeps)
      : loop_(loop), processes_(processes), keeps_(keeps) {}

  Result<> run(const process::Command& command, Done done);
  pid_t pid() const { return pid_; }
  bool kill();  // False if none was running. It does not call back.

 private:
  bool read_piece();  // False when there is nothing to read.
  void await_output();

  io::Loop& loop_;
  process::ProcessTree& processes_;
  const Keeps keeps_;
  pid_t pid_ = 0;
  io::Fd pipe_;
  std::unique_ptr<io::FdWatch> watch_;
  std::string kept_;
};

}  // namespace fleet::game
