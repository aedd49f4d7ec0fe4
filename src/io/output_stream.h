#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>

#include "base/scheduler.h"

namespace fleet::io {

// This process's stdout or stderr. Whoever reads it may stall for ever, and the descriptor is shared with other
// processes, so it cannot be made non-blocking: a thread of its own does the writing, and no caller ever waits.
class OutputStream {
 public:
  static constexpr size_t kFullBytes = 256 << 10;  // Producers that can pause should do so from here on.
  static constexpr size_t kMaxBytes = 2 << 20;     // Past this, put() drops.

  static OutputStream& out();
  static OutputStream& err();

  // For when both are the file at `path`: once that has `max_bytes`, it becomes `older` and a new one is begun.
  // Call it before anything is put.
  static void rotate(std::string path, std::string older, size_t max_bytes);

  // False if the bytes were dropped.
  bool put(std::string bytes);

  // If the stream is full, answers true and later calls `on_room` once, from the writer's thread.
  bool full(Task on_room);

  // Waits until all is written, or the reader has taken nothing for `timeout`.
  void flush(Millis timeout);

 private:
  explicit OutputStream(int fd) : fd_(fd) {}
  [[noreturn]] void write_forever();

  const int fd_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> queue_;
  size_t bytes_ = 0;  // Queued, or being written.
  Task on_room_;
  bool started_ = false;
};

}  // namespace fleet::io
