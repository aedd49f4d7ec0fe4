#include "game/output.h"

#include <unistd.h>
#include <array>

#include "io/log.h"

namespace fleet::game {

void Output::attach(io::Fd source) {
  source_ = std::move(source);
  io::set_nonblocking(source_.get());
  watch_ = std::make_unique<io::FdWatch>(loop_, source_.get());
  ended_ = false;
  loop_.post([this] { pump(); });  // Not now: whoever waits for a line must have heard of the start first.
}

void Output::drain() {
  constexpr int kMostPieces = 64;  // More than any pipe holds, should a stranger still write to it.
  for (int piece = 0; piece < kMostPieces && carry_piece();) ++piece;
  if (on_line_) lines_.finish([&](std::string_view line) { on_line_(line, loop_.now()); });
}

void Output::detach() {
  drain();
  watch_.reset();
  source_ = {};
}

void Output::pump() {
  if (!watch_ || ended_) return;
  if (!stalled_ && output_.full([this] { loop_.post([this] { resume(); }); })) {
    return timeout_.after(kTimeout, [this] {
      stalled_ = true;
      log::warn("nobody has read the game's output for ", whole_seconds(kTimeout), " s: dropping it until they do");
      pump();
    });
  }
  // One piece to a turn of the loop, so that a flood delays nothing else.
  if (carry_piece()) return loop_.post([this] { pump(); });
  if (!ended_) watch_->when_readable([this] { pump(); });
}

bool Output::carry_piece() {
  static std::array<char, 64 << 10> buffer;
  const ssize_t count = read(source_.get(), buffer.data(), buffer.size());
  if (count <= 0) {
    ended_ = count == 0 || errno != EAGAIN;
    return false;
  }
  const std::string_view piece(buffer.data(), count);
  if (stalled_ || !output_.put(std::string(piece))) {
    dropped_now_ += piece.size();
    dropped_bytes_ += piece.size();
  }
  if (on_line_) lines_.feed(piece, [this, now = loop_.now()](std::string_view line) { on_line_(line, now); });
  return true;
}

void Output::resume() {
  timeout_.cancel();
  if (dropped_now_ > 0) log::warn(std::exchange(dropped_now_, 0), " bytes of the game's output were dropped");
  const bool was_stalled = std::exchange(stalled_, false);
  if (!was_stalled) pump();
}

}  // namespace fleet::game
