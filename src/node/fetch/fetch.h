#pragma once

#include "node/builds/disk_space.h"
#include "node/builds/progress.h"
#include "wire/server_template.h"

namespace fleet::node {

inline constexpr int64_t kMaxBuildBytes = int64_t{200} << 30;  // As an archive, and unpacked.
inline constexpr int64_t kMaxBuildEntries = 1'000'000;

// Whether a fetch may come to `bytes` at `path`.
inline Result<> may_grow_to(const std::string& path, int64_t bytes) {
  return bytes > kMaxBuildBytes ? Error{cat("it is over ", kMaxBuildBytes >> 30, " GiB")} : check_disk_space(path);
}

// Makes `path` the build's archive, checked against its hash. It carries on from what is there, and blocks.
// No error repeats the URL's query or password.
Result<> download(const wire::Build& build, const std::string& path, Progress& progress);

// Fills a new folder from a tar or zip archive, and blocks. There must be no symlink on the way to `folder`.
Result<> unpack(const std::string& archive_path, const std::string& folder);

}  // namespace fleet::node
