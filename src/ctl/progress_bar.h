#pragma once

#include <unistd.h>

#include "base/text.h"
#include "ctl/print.h"
#include "io/loop.h"

namespace fleet::ctl {

// On a terminal it is drawn over itself, and then cleared. In a CI's log it is a line now and then.
class ProgressBar {
 public:
  explicit ProgressBar(std::string verb) : verb_(std::move(verb)) {}
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { tell_in_place(""); }

  void show(int64_t bytes, int64_t total) {
    if (io::now() < next_) return;
    next_ = io::now() + period_;
    tell_in_place(cat(verb_, " ", bar_of(bytes, total), " ", size_in_words(bytes), " of ", size_in_words(total)));
  }

 private:
  const std::string verb_;
  const Millis period_ = isatty(STDERR_FILENO) != 0 ? 100ms : 5s;
  Time next_ = io::now() + period_;
};

}  // namespace fleet::ctl
