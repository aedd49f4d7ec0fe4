#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/folder.h"

namespace fleet::artifacts {

inline constexpr int kMaxSearchDepth = 64;

using Found = std::function<Result<>(const io::Folder& folder, const io::Entry& file, const std::string& path)>;

// Visits each regular file under `root` that a pattern names, or that lies in a folder which one names. `*`, `?` and
// `[…]` match within a name, and `**` any number of folders. It follows no symlink, and never enters `avoid`.
Result<> find_files(const io::Folder& root, const std::vector<std::string>& patterns, const io::Folder& avoid,
                    const Found& found);

}  // namespace fleet::artifacts
