#pragma once

#include <stop_token>

#include "io/folder.h"

namespace fleet::recycle {

// Opens a folder for changing what is in it, even one that its owner has made read-only.
Result<io::Folder> open_writable(const io::Folder& parent, const io::Entry& folder);

// Removes the entry and all below it, however deep. It follows no symlink, and leaves mount points and the folders
// that lead to them.
Result<> remove(const io::Folder& parent, const io::Entry& entry, const std::stop_token& stop);

inline Error interrupted() { return {"the agent is stopping"}; }

}  // namespace fleet::recycle
