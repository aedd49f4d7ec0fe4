#pragma once

#include "io/fd.h"
#include "io/loop.h"

namespace fleet::game {

// The game's stdin: our own stdin is passed on to it, and commands are typed in between. It never ends, since many
// games quit or spin when it does.
class Input {
 public:
  static constexpr size_t kMaxWaitingBytes = 64 << 10;

  explicit Input(io::Loop& loop) : loop_(loop) {}

  void attach(io::Fd game);
  void detach();
  bool type_line(std::string_view line);  // False if there is no game, or it has stopped reading.

 private:
  void relay_own_stdin();
  void advance();

  io::Loop& loop_;
  io::Fd own_;
  std::unique_ptr<io::FdWatch> own_watch_;
  io::Fd game_;
  std::unique_ptr<io::FdWatch> game_watch_;
  std::string waiting_;
  bool mid_line_ = false;
};

}  // namespace fleet::game
