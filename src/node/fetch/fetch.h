#pragma once

#include <sys/stat.h>
#include <mutex>
#include <thread>

#include "node/builds/disk_space.h"
#include "node/builds/progress.h"
#include "wire/server_template.h"

namespace fleet::node {

using wire::kMaxBuildBytes;
using wire::kMaxBuildEntries;

inline Result<> check_size(int64_t bytes) {
  return bytes > kMaxBuildBytes ? Error{cat("it is over ", kMaxBuildBytes >> 30, " GiB")} : Result<>();
}

// Blocks until the disk has room for that much more. A node that cannot make it ends this program.
inline void await_room(const std::string& path, int64_t bytes, Progress& progress) {
  while (bytes > 0 && room_at(path) < bytes) {
    progress.needed_bytes = bytes;
    while (progress.needed_bytes != 0) std::this_thread::sleep_for(50ms);
  }
}

// Holds downloads to the node's limit. It is not curl's own, since ours changes as servers come and go.
class Pacer {
 public:
  explicit Pacer(const Progress& progress) : progress_(progress) {}

  void pay_for(int64_t bytes) {  // From any thread.
    using namespace std::chrono;
    const int64_t rate = progress_.bytes_per_second;
    if (rate == 0) return;
    const std::scoped_lock lock(mutex_);
    paid_until_ = std::max(paid_until_, steady_clock::now() - 100ms) + microseconds(bytes * 1'000'000 / rate);
    std::this_thread::sleep_until(paid_until_);
  }

 private:
  const Progress& progress_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point paid_until_;
};

// The node's other builds that have a file of that name in their folder, the newest first.
std::vector<std::string> builds_beside(const std::string& draft, const char* name);

// These two fill `draft`, which is to be the build's folder, and block. They carry on from what is there, and take what
// they can from the builds beside it.
Result<> assemble(const wire::Build& build, const FileSource& source, const std::string& draft, Progress& progress);
Result<> pull_image(const wire::Build& build, const std::string& draft, Progress& progress);

// Makes `path` the build's archive, checked against its hash. It carries on from what is there, and blocks.
// No error repeats the URL's query or password.
Result<> download(const wire::Build& build, const std::string& path, Progress& progress);

// Fills a new folder from a tar or zip archive, and blocks. There must be no symlink on the way to `folder`.
Result<> unpack(const std::string& archive_path, const std::string& folder, Progress& progress);

}  // namespace fleet::node
