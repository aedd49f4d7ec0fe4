#include "node/builds/trash.h"

#include <cstdio>

#include "io/log.h"
#include "io/process.h"
#include "recycle/remove.h"

namespace fleet::node {

Trash::Trash(std::string folder) : folder_(std::move(folder)) {
  worker_.loop().post([this] { empty(); });
}

bool Trash::discard(const std::string& path) {
  if (std::rename(path.c_str(), cat(folder_, "/", io::random_seed()).c_str()) != 0) return false;
  worker_.loop().post([this] { empty(); });
  return true;
}

void Trash::empty() {
  const auto folder = io::Folder::open(folder_);
  const auto entries = folder ? folder->list() : folder.error();
  if (!entries) return log::warn(entries.error().message);
  for (const io::Entry& entry : *entries) {
    const Result<> removed = recycle::remove(*folder, entry, stop_.get_token());
    if (!removed && !stop_.stop_requested()) log::warn(removed.error().message);
  }
}

}  // namespace fleet::node
