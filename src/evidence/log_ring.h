#pragma once

#include <algorithm>

#include "io/fd.h"

namespace fleet::evidence {

// The latest bytes of a log, in a file that has no name and so goes with its process. A place in it counts from the
// log's first byte. It blocks.
class LogRing {
 public:
  LogRing(std::string folder, uint64_t capacity) : folder_(std::move(folder)), capacity_(capacity) {}

  void append(std::string_view bytes);  // If the disk refuses them, they are forgotten with all that came before.
  void clear();

  uint64_t end() const { return end_; }
  uint64_t first_whole_line(uint64_t from) const;  // Of those that it still has. `from` is the start of a line.
  bool copy(uint64_t from, int to) const;

 private:
  bool write(uint64_t place, std::string_view bytes);
  std::string read(uint64_t place) const;  // Some bytes, or none if the disk fails.

  const std::string folder_;
  const uint64_t capacity_;
  io::Fd file_;
  uint64_t origin_ = 0;  // The place that was written at the file's start.
  uint64_t end_ = 0;
};

}  // namespace fleet::evidence
