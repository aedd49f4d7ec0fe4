#pragma once

#include <thread>

#include "node/builds/disk_space.h"
#include "node/builds/progress.h"
#include "wire/server_template.h"

namespace fleet::node {

inline constexpr int64_t kMaxBuildBytes = int64_t{200} << 30;  // As an archive, and unpacked.
inline constexpr int64_t kMaxBuildEntries = 1'000'000;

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

// Makes `path` the build's archive, checked against its hash. It carries on from what is there, and blocks.
// No error repeats the URL's query or password.
Result<> download(const wire::Build& build, const std::string& path, Progress& progress);

// Fills a new folder from a tar or zip archive, and blocks. There must be no symlink on the way to `folder`.
Result<> unpack(const std::string& archive_path, const std::string& folder, Progress& progress);

}  // namespace fleet::node
