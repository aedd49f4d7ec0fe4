#pragma once

#include <sys/stat.h>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"

namespace fleet::io {

// Notices that files were rewritten or replaced, also behind a symlink, as Kubernetes and certbot replace them.
class FileChanges {
 public:
  explicit FileChanges(std::vector<std::string> paths) : paths_(std::move(paths)), seen_(look()) {}

  // Since the last call.
  bool any() {
    const std::string before = std::exchange(seen_, look());
    return before != seen_;
  }

 private:
  std::string look() const {
    std::string stamps;
    for (const std::string& path : paths_) {
      struct stat facts{};
      if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
      stamps += cat(facts.st_ino, " ", facts.st_size, " ", facts.st_ctim.tv_sec, ".", facts.st_ctim.tv_nsec, "\n");
    }
    return stamps;
  }

  std::vector<std::string> paths_;
  std::string seen_;
};

}  // namespace fleet::io
