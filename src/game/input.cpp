#include "game/input.h"

#include <unistd.h>
#include <array>

#include "base/text.h"
#include "io/thread.h"

namespace fleet::game {

void Input::attach(io::Fd game) {
  if (!own_) relay_own_stdin();
  game_ = std::move(game);
  io::set_nonblocking(game_.get());
  game_watch_ = std::make_unique<io::FdWatch>(loop_, game_.get());
  advance();
}

void Input::detach() {
  game_watch_.reset();
  game_ = {};
  waiting_.clear();
  mid_line_ = false;
}

// Our stdin may be a file, or shared with a shell, so the loop cannot wait on it. A thread turns it into a pipe.
void Input::relay_own_stdin() {
  auto pipe = io::make_pipe();
  if (!pipe) return;
  own_ = std::move(pipe->read);
  io::set_nonblocking(own_.get());
  own_watch_ = std::make_unique<io::FdWatch>(loop_, own_.get());
  io::start_detached([to = std::make_shared<io::Fd>(std::move(pipe->write))] {
    std::array<char, 4096> buffer{};
    for (;;) {
      const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
      if (count <= 0 || !io::write_all(to->get(), {buffer.data(), static_cast<size_t>(count)})) return;
    }
  });
}

bool Input::type_line(std::string_view line) {
  if (!game_ || waiting_.size() > kMaxWaitingBytes) return false;
  waiting_ += cat(std::exchange(mid_line_, false) ? "\n" : "", line, "\n");
  advance();
  return static_cast<bool>(game_);
}

void Input::advance() {
  if (!game_) return;
  if (waiting_.empty() && own_watch_) {
    std::array<char, 4096> buffer{};
    const ssize_t count = read(own_.get(), buffer.data(), buffer.size());
    if (count == 0) return own_watch_.reset();
    if (count < 0) return own_watch_->when_readable([this] { advance(); });
    waiting_.assign(buffer.data(), count);
    mid_line_ = waiting_.back() != '\n';
  }
  if (waiting_.empty()) return;
  const ssize_t written = write(game_.get(), waiting_.data(), waiting_.size());
  if (written < 0 && errno != EAGAIN) return detach();  // The game has closed its stdin.
  waiting_.erase(0, std::max<ssize_t>(written, 0));
  game_watch_->when_writable([this] { advance(); });
}

}  // namespace fleet::game
