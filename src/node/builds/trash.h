#pragma once

#include <stop_token>

#include "io/worker.h"

namespace fleet::node {

// Removes files and folders of the state folder without holding up the loop. They lose their names at once.
class Trash {
 public:
  explicit Trash(std::string folder);  // Which is on the same disk. What an earlier run left in it goes too.
  ~Trash() { stop_.request_stop(); }

  bool discard(const std::string& path);  // From any thread. False, with errno set, if it keeps its name.

 private:
  void empty();

  const std::string folder_;
  std::stop_source stop_;
  io::Worker worker_;
};

}  // namespace fleet::node
