#pragma once

#include <stop_token>

#include "io/folder.h"

namespace fleet::recycle {

// Opens a folder for changing what is in it, even one that its owner has made read-only.
Result<io::Folder> open_writable(const io::Folder& parent, const io::Entry& folder);

// Removes the entry and all below it, however deep. It follows no symlink, and leaves mount points and the folders
// that lead to them.
Result<> remove(const io::Folder& parent, const io::Entry& entry, const std::stop_token& stop);

// Empties the folders and keeps them. A path that is missing, or has a symlink anywhere in it, is skipped.
Result<> reset_paths(const std::string& root, const std::vector<std::string>& paths, const std::stop_token& stop = {});

inline Error interrupted() { return {"the agent is stopping"}; }

}  // namespace fleet::recycle
