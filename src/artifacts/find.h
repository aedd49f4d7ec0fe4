#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "io/folder.h"

namespace fleet::artifacts {

inline constexpr int kMaxSearchDepth = 64;

// A file or folder, whatever it is called.
struct Inode {
  uint32_t major;
  uint32_t minor;
  uint64_t number;

  static Inode of(const struct statx& facts) { return {facts.stx_dev_major, facts.stx_dev_minor, facts.stx_ino}; }
  auto operator<=>(const Inode&) const = default;
};

struct Search {
  std::vector<std::string> patterns;  // `*`, `?` and `[…]` match within a name, and `**` any number of folders.
  std::set<Inode> avoided;
  std::function<Result<>(const io::Folder& folder, const io::Entry& file, const std::string& path)> found;
  // Whether to go on without a folder that cannot be read, or a file for which `found` failed.
  std::function<bool(const std::string& path, const Error& error)> may_pass_over;
};

// Visits each regular file under `root` that a pattern names, or that lies in a folder which one names. It follows no
// symlink.
Result<> find_files(const io::Folder& root, const Search& search);

}  // namespace fleet::artifacts
