#include "node/state_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.h"
#include "node/ownership.h"

namespace fleet::node {

namespace {

struct InnerFolder {
  const char* name;
  mode_t mode;  // Under a root node.
};
// A job that an earlier node has started may still run, as its user.
constexpr auto kInnerFolders = std::to_array<InnerFolder>({{"builds", kPassage},
                                                           {"slots", kPassage},
                                                           {"launches", kPassage},
                                                           {"recordings", kPassage},
                                                           {"jobs", kPassage},
                                                           {"discarded", kPrivate},
                                                           {"programs", kPrivate}});

Result<> make_own(const std::string& path, mode_t mode) {
  return geteuid() == 0 ? own_folder(path, 0, 0, mode) : make_if_missing(path);
}

// The servers of an earlier node that was not root run on, as its user, in folders that it left open to everyone.
void close_earlier_users_folders(const std::string& parent) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end; entry.increment(error)) {
    struct stat facts{};
    if (lstat(entry->path().c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid != 0) {
      chmod(entry->path().c_str(), kPrivate);
    }
  }
}

}  // namespace

// A lock on a file that has been removed keeps no other node out.
bool StateFolder::has_lock() const {
  struct stat held{};
  struct stat named{};
  return lock_ && fstat(lock_.get(), &held) == 0 && stat(lock_path().c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

Result<> StateFolder::take_lock() {
  io::Fd lock(open(lock_path().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  // The lock may still be ours in a folder that a root node has taken since.
  if (!lock || access(path_.c_str(), W_OK) != 0) return io::system_error("cannot write in ", path_);
  // lockf(), because no child inherits its lock, even for the moment before its exec.
  if (lockf(lock.get(), F_TLOCK, 0) != 0) return Error{"another fleet-node uses " + path_};
  lock_ = std::move(lock);
  return {};
}

Result<> StateFolder::claim() {
  Result<> claimed = make_if_missing(path_);
  if (claimed && !has_lock()) claimed = take_lock();
  if (claimed) claimed = make_own(path_, kPassage);
  for (const auto& [name, mode] : kInnerFolders) {
    if (claimed) claimed = make_own(cat(path_, "/", name), mode);
  }
  if (claimed) claimed = make_if_missing(ankor::install_dir(path_));  // Whoever its operator has given it to keeps it.
  if (!claimed || geteuid() != 0) return claimed;
  for (const char* name : {"demos", "events"}) {
    std::ignore = make_own(cat(path_, "/", name), kPrivate);  // Their users say what is wrong.
  }
  for (const char* name : {"slots", "launches"}) close_earlier_users_folders(cat(path_, "/", name));
  return {};
}

bool StateFolder::is_whole() const {
  const auto is_there = [this](const char* name) { return access(cat(path_, "/", name, "/").c_str(), F_OK) == 0; };
  return has_lock() && is_there("install") && std::ranges::all_of(kInnerFolders, is_there, &InnerFolder::name);
}

}  // namespace fleet::node
