#pragma once

#include <cstdio>
#include <stop_token>

#include "io/log.h"
#include "io/process.h"
#include "io/worker.h"
#include "recycle/remove.h"

namespace fleet::node {

// Removes files and folders of the state folder without holding up the loop. They lose their names at once.
class Trash {
 public:
  // On the same disk as what is discarded. It is emptied at once.
  explicit Trash(std::string folder) : folder_(std::move(folder)) {
    worker_.loop().post([this] { empty(); });
  }
  ~Trash() { stop_.request_stop(); }

  Result<> started() const { return worker_.started(); }

  // From any thread. False, with errno set, if it cannot be moved.
  bool discard(const std::string& path) {
    if (std::rename(path.c_str(), cat(folder_, "/", io::random_seed()).c_str()) != 0) return false;
    worker_.loop().post([this] { empty(); });
    return true;
  }

  // Runs disk work on its thread, once all that has been discarded so far has gone.
  void then(std::function<void(const std::stop_token&)> work) {
    worker_.loop().post([this, work = std::move(work)] { work(stop_.get_token()); });
  }

 private:
  void empty() {
    const auto folder = io::Folder::open(folder_);
    const auto entries = folder ? folder->list() : folder.error();
    if (!entries) return log::warn(entries.error().message);
    for (const io::Entry& entry : *entries) {
      const Result<> removed = recycle::remove(*folder, entry, stop_.get_token());
      if (!removed && !stop_.stop_requested()) log::warn(removed.error().message);
    }
  }

  const std::string folder_;
  std::stop_source stop_;
  io::Worker worker_;
};

}  // namespace fleet::node
