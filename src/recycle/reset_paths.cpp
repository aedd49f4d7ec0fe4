#include "recycle/reset_paths.h"

#include <span>

#include "base/text.h"
#include "recycle/remove.h"

namespace fleet::recycle {

namespace {

using io::Folder;

Result<> empty(const Folder& folder, const std::stop_token& stop) {
  const auto entries = folder.list();
  if (!entries) return entries.error();
  for (const io::Entry& entry : *entries) {
    if (Result<> removed = remove(folder, entry, stop); !removed) return removed;
  }
  return {};
}

Result<> reset(const Folder& parent, std::span<const std::string_view> names, const std::stop_token& stop) {
  const auto found = parent.find(std::string(names.front()));
  if (!found) return found.error();
  const std::optional<io::Entry>& entry = *found;
  if (!entry || !entry->is_folder()) return {};
  const auto folder = names.size() > 1 ? parent.child(entry->name) : open_writable(parent, *entry);
  if (!folder) return folder.error();
  if (names.size() > 1) return reset(*folder, names.subspan(1), stop);
  Result<> emptied = empty(*folder, stop);
  if ((entry->permissions() & S_IRWXU) != S_IRWXU) fchmod(folder->fd(), entry->permissions());
  return emptied;
}

}  // namespace

Result<> reset_paths(const std::string& root, const std::vector<std::string>& paths, const std::stop_token& stop) {
  const auto folder = Folder::open(root);
  if (!folder) return folder.error();
  for (const std::string& path : paths) {
    if (Result<> outcome = reset(*folder, split(path, '/'), stop); !outcome) return outcome;
  }
  return {};
}

}  // namespace fleet::recycle
