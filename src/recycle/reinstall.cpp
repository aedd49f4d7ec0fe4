#include "recycle/reinstall.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <thread>

#include "base/text.h"
#include "recycle/remove.h"

namespace fleet::recycle {

namespace {

using io::Entry;
using io::Fd;
using io::Folder;

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

int64_t changed_ns(const Entry& entry) {
  return (entry.facts.stx_ctime.tv_sec * kNanosecondsPerSecond) + entry.facts.stx_ctime.tv_nsec;
}

// The clock that the kernel stamps files with. It moves in steps of a few milliseconds.
int64_t file_clock_ns() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return (now.tv_sec * kNanosecondsPerSecond) + now.tv_nsec;
}

// Only root can give a file away.
bool owner_differs(const Entry& wanted, const Entry& present) {
  static const bool is_root = geteuid() == 0;
  return is_root && (wanted.facts.stx_uid != present.facts.stx_uid || wanted.facts.stx_gid != present.facts.stx_gid);
}

bool set_owner_and_mode(int fd, const Entry& wanted) {
  if (geteuid() == 0 && fchown(fd, wanted.facts.stx_uid, wanted.facts.stx_gid) != 0) return false;
  return fchmod(fd, wanted.permissions()) == 0;
}

// Non-blocking, in case a pipe was swapped in.
Fd open_to_read(const Folder& folder, const Entry& file) {
  return Fd(openat(folder.fd(), file.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

bool same_bytes(const Fd& one, const Fd& other, uint64_t size) {
  std::string ours(std::min<uint64_t>(size + 1, 64 << 10), '\0');
  std::string theirs = ours;
  for (;;) {
    const ssize_t count = read(one.get(), ours.data(), ours.size());
    if (count < 0 || read(other.get(), theirs.data(), theirs.size()) != count || ours != theirs) return false;
    if (count == 0) return true;
  }
}

std::string link_target(const Folder& folder, const Entry& link) {
  std::string target(PATH_MAX, '\0');
  target.resize(std::max<ssize_t>(readlinkat(folder.fd(), link.name.c_str(), target.data(), target.size()), 0));
  return target;
}

const Entry* find(const std::vector<Entry>& sorted, const std::string& name) {
  const auto found = std::ranges::lower_bound(sorted, name, {}, &Entry::name);
  return found != sorted.end() && found->name == name ? &*found : nullptr;
}

}  // namespace

Result<> Reinstaller::run(const std::string& image, const std::string& root, const std::stop_token& stop) {
  stop_ = stop;
  std::error_code ignored;
  std::filesystem::create_directories(root, ignored);
  const auto from = Folder::open(image);
  const auto to = Folder::open(root);
  if (!from || !to) return from ? to.error() : from.error();

  if (owner_ && fchown(to->fd(), owner_->uid, owner_->gid) != 0) return io::system_error("cannot give away ", root);

  Result<> outcome = match_contents(*from, *to, 0);
  known_ = std::exchange(confirmed_, {});
  // A write within the same step of the clock would leave a change time as we have just remembered it.
  for (int waited = 0; waited < 20 && file_clock_ns() <= latest_change_ns_; ++waited) std::this_thread::sleep_for(1ms);
  return outcome;
}

Result<> Reinstaller::match_contents(const Folder& image, const Folder& root, int depth) {
  if (depth > kMaxImageDepth) return Error{cat("game.imageDir nests folders more than ", kMaxImageDepth, " deep")};
  auto wanted = image.list();
  const auto present = root.list();
  if (!wanted || !present) return wanted ? present.error() : wanted.error();
  // An image whose volume has gone would otherwise wipe the game.
  if (depth == 0 && wanted->empty()) return Error{"game.imageDir is empty", "reinstall_requires_image_source"};

  for (const Entry& entry : *present) {
    if (find(*wanted, entry.name) != nullptr) continue;
    if (Result<> removed = remove(root, entry, stop_); !removed) return removed;
  }
  for (Entry& entry : *wanted) {
    if (owner_) std::tie(entry.facts.stx_uid, entry.facts.stx_gid) = std::pair(owner_->uid, owner_->gid);
    const EntryPair place{.image = image, .root = root, .wanted = entry, .present = find(*present, entry.name)};
    if (Result<> matched = match(place, depth); !matched) return matched;
  }
  return {};
}

Result<> Reinstaller::match(EntryPair place, int depth) {
  if (stop_.stop_requested()) return interrupted();
  if (place.present != nullptr) {
    if (place.present->is_mount_point() || is_intact(place)) return {};
    if (!place.present->is_folder() || !place.wanted.is_folder()) {
      if (Result<> removed = remove(place.root, *place.present, stop_); !removed) return removed;
      place.present = nullptr;
    }
  }
  const std::string& name = place.wanted.name;
  switch (place.wanted.type()) {
    case S_IFDIR: return match_folder(place, depth);
    case S_IFREG: return copy_file(place);
    case S_IFLNK:
      if (symlinkat(link_target(place.image, place.wanted).c_str(), place.root.fd(), name.c_str()) == 0) return {};
      return io::system_error("cannot make the link ", place.root.path_of(name));
    default: return {};  // Sockets, pipes and devices are no game files.
  }
}

Result<> Reinstaller::match_folder(const EntryPair& place, int depth) {
  const std::string& name = place.wanted.name;
  if (place.present == nullptr && mkdirat(place.root.fd(), name.c_str(), S_IRWXU) != 0) {
    return io::system_error("cannot make ", place.root.path_of(name));
  }
  const auto from = place.image.child(name);
  const auto to = place.present != nullptr ? open_writable(place.root, *place.present) : place.root.child(name);
  if (!from || !to) return from ? to.error() : from.error();
  if (Result<> matched = match_contents(*from, *to, depth + 1); !matched) return matched;

  const bool as_wanted = place.present != nullptr && !owner_differs(place.wanted, *place.present) &&
                         (place.present->permissions() | S_IRWXU) == place.wanted.permissions();
  if (as_wanted || set_owner_and_mode(to->fd(), place.wanted)) return {};
  return io::system_error("cannot set the mode of ", place.root.path_of(name));
}

bool Reinstaller::is_intact(const EntryPair& place) {
  const Entry& wanted = place.wanted;
  const Entry& present = *place.present;
  if (wanted.facts.stx_mode != present.facts.stx_mode) return false;
  if (wanted.type() == S_IFLNK) return link_target(place.image, wanted) == link_target(place.root, present);
  if (wanted.type() == S_IFREG && present.shows_through(wanted.facts)) return true;
  // Through a hard link, a match could write to a file elsewhere, the image's own included.
  if (wanted.type() != S_IFREG || present.facts.stx_nlink > 1 || wanted.facts.stx_size != present.facts.stx_size ||
      owner_differs(wanted, present)) {
    return false;
  }
  const auto known = known_.find(present.facts.stx_ino);
  const bool untouched =
      known != known_.end() && known->second == Stamp{changed_ns(present), wanted.facts.stx_ino, changed_ns(wanted)};
  if (!untouched &&
      !same_bytes(open_to_read(place.image, wanted), open_to_read(place.root, present), wanted.facts.stx_size)) {
    return false;
  }
  remember(wanted, present);
  return true;
}

Result<> Reinstaller::copy_file(const EntryPair& place) {
  const Entry& wanted = place.wanted;
  const Fd from = open_to_read(place.image, wanted);
  if (!from) return io::system_error("cannot read ", place.image.path_of(wanted.name));
  const Fd to(openat(place.root.fd(), wanted.name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const timespec modified{.tv_sec = wanted.facts.stx_mtime.tv_sec, .tv_nsec = wanted.facts.stx_mtime.tv_nsec};
  const std::array times = {modified, modified};
  if (!to || !io::copy_contents(from.get(), to.get()) || !set_owner_and_mode(to.get(), wanted) ||
      futimens(to.get(), times.data()) != 0) {
    return io::system_error("cannot write ", place.root.path_of(wanted.name));
  }
  if (Entry copy; statx(to.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &copy.facts) == 0) remember(wanted, copy);
  return {};
}

void Reinstaller::remember(const Entry& wanted, const Entry& present) {
  // Some file systems count whole seconds, which is too long to wait out.
  if (present.facts.stx_ctime.tv_nsec == 0 && changed_ns(present) + (2 * kNanosecondsPerSecond) > file_clock_ns()) {
    return;
  }
  confirmed_[present.facts.stx_ino] = {changed_ns(present), wanted.facts.stx_ino, changed_ns(wanted)};
  latest_change_ns_ = std::max(latest_change_ns_, changed_ns(present));
}

}  // namespace fleet::recycle
