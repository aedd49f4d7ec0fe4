#include "io/file_changes.h"

#include <sys/stat.h>
#include <utility>

#include "base/text.h"

namespace fleet::io {

bool FileChanges::any() {
  const std::string before = std::exchange(seen_, look());
  return before != seen_;
}

std::string FileChanges::look() const {
  std::string stamps;
  for (const std::string& path : paths_) {
    struct stat facts{};
    if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
    stamps += cat(facts.st_ino, " ", facts.st_size, " ", facts.st_ctim.tv_sec, ".", facts.st_ctim.tv_nsec, "\n");
  }
  return stamps;
}

}  // namespace fleet::io
