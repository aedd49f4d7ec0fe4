#include "io/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include <algorithm>
#include <memory>

namespace fleet::io {

Result<Folder> Folder::open(const std::string& path) {
  Fd fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return system_error("cannot open ", path);
  return Folder(std::move(fd), path);
}

Result<Folder> Folder::child(const std::string& name) const {
  std::string path = path_of(name);
  Fd opened(openat(fd(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!opened) return system_error("cannot open ", path);
  return Folder(std::move(opened), std::move(path));
}

Result<std::optional<Entry>> Folder::find(const std::string& name) const {
  Entry entry{name};
  constexpr int kFlags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
  if (statx(fd(), name.c_str(), kFlags, STATX_BASIC_STATS, &entry.facts) == 0) return std::optional(std::move(entry));
  if (errno == ENOENT) return std::optional<Entry>();
  return system_error("cannot examine ", path_, "/", name);
}

Fd Folder::open_as_root(const std::string& path, int flags) const {
  const open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC), .resolve = RESOLVE_IN_ROOT};
  // The kernel gives up on a path with ".." if anything on the machine is renamed or mounted meanwhile.
  constexpr int kTries = 100;
  for (int tried = 1;; ++tried) {
    Fd opened(static_cast<int>(syscall(SYS_openat2, fd(), path.c_str(), &how, sizeof how)));
    if (opened || errno != EAGAIN || tried == kTries) return opened;
  }
}

Result<std::vector<Entry>> Folder::list() const {
  Fd own(openat(fd(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(own ? fdopendir(own.get()) : nullptr, closedir);
  if (!stream) return system_error("cannot list ", path_);
  own.release();

  std::vector<std::string> names;
  for (;;) {
    errno = 0;
    const dirent* item = readdir(stream.get());
    if (item == nullptr) break;
    const std::string_view name = item->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return system_error("cannot list ", path_);
  std::ranges::sort(names);

  std::vector<Entry> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) {
    auto entry = find(name);
    if (!entry) return entry.error();
    if (std::optional<Entry>& found = *entry) entries.push_back(std::move(*found));
  }
  return entries;
}

bool copy_contents(int from, int to) {
  if (ioctl(to, FICLONE, from) == 0) return true;
  for (;;) {
    const ssize_t copied = sendfile(to, from, nullptr, size_t{1} << 30);
    if (copied <= 0) return copied == 0;
  }
}

}  // namespace fleet::io
