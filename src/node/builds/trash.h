#pragma once

#include <stop_token>

#include "io/worker.h"

namespace fleet::node {

// Removes files and folders of the state folder without holding up the loop. They lose their names at once.
class Trash {
 public:
  explicit Trash(std::string folder);  // On the same disk as what is discarded. It is emptied at once.
  ~Trash() { stop_.request_stop(); }

  bool discard(const std::string& path);  // From any thread. False, with errno set, if it cannot be moved.

 private:
  void empty();

  const std::string folder_;
  std::stop_source stop_;
  io::Worker worker_;
};

}  // namespace fleet::node
