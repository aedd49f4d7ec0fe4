#include "node/state_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.h"

namespace fleet::node {

namespace {

constexpr std::array kInnerFolders = {"builds",  "slots",      "launches", "discarded",
                                      "install", "recordings", "jobs",     "programs"};

Result<> make_if_missing(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? io::describe_errno(error.value(), "cannot make " + path) : Result<>();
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
  if (!lock) return io::system_error("cannot write in ", path_);
  // lockf(), because no child inherits its lock, even for the moment before its exec.
  if (lockf(lock.get(), F_TLOCK, 0) != 0) return Error{"another fleet-node uses " + path_};
  lock_ = std::move(lock);
  return {};
}

Result<> StateFolder::claim() {
  Result<> claimed = make_if_missing(path_);
  if (claimed && !has_lock()) claimed = take_lock();
  for (const char* name : kInnerFolders) {
    if (claimed) claimed = make_if_missing(cat(path_, "/", name));
  }
  return claimed;
}

bool StateFolder::is_whole() const {
  const auto is_there = [this](const char* name) { return access(cat(path_, "/", name, "/").c_str(), F_OK) == 0; };
  return has_lock() && std::ranges::all_of(kInnerFolders, is_there);
}

}  // namespace fleet::node
