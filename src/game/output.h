#pragma once

#include <atomic>

#include "io/fd.h"
#include "io/loop.h"
#include "io/output_stream.h"
#include "process/line_splitter.h"

namespace fleet::game {

// Carries one of the game's output streams to ours, byte for byte. A slow reader slows the game, as it would without
// us; one that has stalled costs output instead.
class Output {
 public:
  static constexpr Millis kTimeout = 5s;
  using OnLine = std::function<void(std::string_view line, Time at)>;

  Output(io::Loop& loop, io::OutputStream& output, std::atomic<uint64_t>& dropped_bytes, OnLine on_line)
      : loop_(loop), output_(output), dropped_bytes_(dropped_bytes), on_line_(std::move(on_line)) {}
  ~Output() { output_.flush(0ms); }  // Cancels the callback that waits for room.

  void attach(io::Fd source);
  void drain();  // Takes what is in the pipe.
  void detach();

 private:
  void pump();
  bool carry_piece();  // False when there is nothing to read.
  void resume();

  io::Loop& loop_;
  io::OutputStream& output_;
  std::atomic<uint64_t>& dropped_bytes_;
  OnLine on_line_;
  process::LineSplitter lines_;
  io::Fd source_;
  std::unique_ptr<io::FdWatch> watch_;
  bool ended_ = false;
  Timer timeout_{loop_};
  bool stalled_ = false;
  uint64_t dropped_now_ = 0;  // In this stall.
};

}  // namespace fleet::game
