#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "io/fd.h"

namespace fleet::io {

struct Entry {
  std::string name;
  struct statx facts{};

  mode_t type() const { return facts.stx_mode & S_IFMT; }
  mode_t permissions() const { return facts.stx_mode & ALLPERMS; }
  Time modified_at() const {
    return Time(Seconds(facts.stx_mtime.tv_sec) + Millis(facts.stx_mtime.tv_nsec / 1'000'000));
  }
  // Whether it is that very file, seen through an overlay in which nothing has written to it.
  bool shows_through(const struct statx& lower) const {
    const auto device_of = [](const struct statx& one) { return std::pair(one.stx_dev_major, one.stx_dev_minor); };
    const auto change_of = [](const struct statx& one) {
      return std::pair(one.stx_ctime.tv_sec, one.stx_ctime.tv_nsec);
    };
    return facts.stx_ino == lower.stx_ino && change_of(facts) == change_of(lower) &&
           device_of(facts) != device_of(lower);
  }
  bool is_folder() const { return type() == S_IFDIR; }
  bool is_mount_point() const { return (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0; }
};

// An open directory. Everything is reached from its descriptor, one name at a time and never through a symlink, so
// a path that is swapped for a link meanwhile leads nowhere.
class Folder {
 public:
  // The one place where a path is resolved as a whole: it comes from the operator, not from the game.
  static Result<Folder> open(const std::string& path);

  Result<Folder> child(const std::string& name) const;
  Fd open_as_root(const std::string& path, int flags) const;         // Symlinks lead where they would if this were /.
  Result<std::vector<Entry>> list() const;                           // Sorted by name.
  Result<std::optional<Entry>> find(const std::string& name) const;  // "" is the folder itself.

  int fd() const { return fd_.get(); }
  std::string path_of(const std::string& name) const { return path_ + "/" + name; }  // For messages only.

 private:
  Folder(Fd fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}

  Fd fd_;
  std::string path_;
};

// Copies a file that has just been opened to an empty one, inside the kernel. On XFS and Btrfs they share their blocks.
bool copy_contents(int from, int to);

}  // namespace fleet::io
