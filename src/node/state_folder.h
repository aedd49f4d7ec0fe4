#pragma once

#include "io/fd.h"

namespace fleet::node {

// The folder that a node has to itself, with its lock and the folders in it.
class StateFolder {
 public:
  explicit StateFolder(std::string path) : path_(std::move(path)) {}

  Result<> claim();       // Takes the lock, and makes whatever is missing.
  bool is_whole() const;  // False once anything that claim() made has been removed.

 private:
  std::string lock_path() const { return path_ + "/lock"; }
  bool has_lock() const;
  Result<> take_lock();

  const std::string path_;
  io::Fd lock_;
};

}  // namespace fleet::node
