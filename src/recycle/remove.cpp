#include "recycle/remove.h"

#include <fcntl.h>
#include <unistd.h>
#include <cstdio>
#include <span>

#include "base/text.h"
#include "io/process.h"

namespace fleet::recycle {

namespace {

using io::Entry;
using io::Folder;

// Each level of a descent holds a descriptor and a stack frame. What lies deeper is moved up, and removed from there.
constexpr int kDeepestDescent = 48;

class Removal {
 public:
  Removal(const Folder& top, const std::stop_token& stop) : top_(top), stop_(stop) {}

  Result<> run(Entry first) {
    waiting_.push_back(std::move(first));
    while (!waiting_.empty()) {
      const Entry entry = std::move(waiting_.back());
      waiting_.pop_back();
      if (const Result<bool> removed = remove_below(top_, entry, 0); !removed) return removed.error();
    }
    return {};
  }

 private:
  // False if something had to stay.
  Result<bool> remove_below(const Folder& parent, const Entry& entry, int depth) {
    if (stop_.stop_requested()) return interrupted();
    if (entry.is_mount_point()) return false;
    if (entry.is_folder()) {
      const auto folder = open_writable(parent, entry);
      if (!folder) return folder.error();
      if (depth == kDeepestDescent) return move_up(parent, entry);
      Result<bool> emptied = empty(*folder, depth);
      if (!emptied || !*emptied) return emptied;
    }
    if (unlinkat(parent.fd(), entry.name.c_str(), entry.is_folder() ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT) {
      return true;
    }
    return io::system_error("cannot remove ", parent.path_of(entry.name));
  }

  Result<bool> empty(const Folder& folder, int depth) {
    const auto entries = folder.list();
    if (!entries) return entries.error();
    bool emptied = true;
    for (const Entry& entry : *entries) {
      Result<bool> removed = remove_below(folder, entry, depth + 1);
      if (!removed) return removed;
      emptied = emptied && *removed;
    }
    return emptied;
  }

  Result<bool> move_up(const Folder& parent, const Entry& entry) {
    Entry moved{cat(".fleet-removing-", io::random_seed()), entry.facts};
    if (renameat(parent.fd(), entry.name.c_str(), top_.fd(), moved.name.c_str()) != 0) {
      return io::system_error("cannot move ", parent.path_of(entry.name));
    }
    waiting_.push_back(std::move(moved));
    return true;
  }

  const Folder& top_;
  const std::stop_token& stop_;
  std::vector<Entry> waiting_;
};

Result<> remove_contents(const Folder& folder, const std::stop_token& stop) {
  const auto entries = folder.list();
  if (!entries) return entries.error();
  for (const Entry& entry : *entries) {
    if (Result<> removed = remove(folder, entry, stop); !removed) return removed;
  }
  return {};
}

Result<> reset(const Folder& parent, std::span<const std::string_view> names, const std::stop_token& stop) {
  const auto found = parent.find(std::string(names.front()));
  if (!found) return found.error();
  const std::optional<Entry>& entry = *found;
  if (!entry || !entry->is_folder()) return {};
  const auto folder = names.size() > 1 ? parent.child(entry->name) : open_writable(parent, *entry);
  if (!folder) return folder.error();
  if (names.size() > 1) return reset(*folder, names.subspan(1), stop);
  Result<> emptied = remove_contents(*folder, stop);
  if ((entry->permissions() & S_IRWXU) != S_IRWXU) fchmod(folder->fd(), entry->permissions());
  return emptied;
}

}  // namespace

Result<Folder> open_writable(const Folder& parent, const Entry& folder) {
  if ((folder.permissions() & S_IRWXU) == S_IRWXU) return parent.child(folder.name);
  const mode_t open_mode = folder.permissions() | S_IRWXU;
  if (auto opened = parent.child(folder.name)) {
    fchmod(opened->fd(), open_mode);
    return opened;
  }
  fchmodat(parent.fd(), folder.name.c_str(), open_mode, AT_SYMLINK_NOFOLLOW);
  return parent.child(folder.name);
}

Result<> remove(const Folder& parent, const Entry& entry, const std::stop_token& stop) {
  return Removal(parent, stop).run(entry);
}

Result<> reset_paths(const std::string& root, const std::vector<std::string>& paths, const std::stop_token& stop) {
  const auto folder = Folder::open(root);
  if (!folder) return folder.error();
  for (const std::string& path : paths) {
    if (Result<> outcome = reset(*folder, split(path, '/'), stop); !outcome) return outcome;
  }
  return {};
}

}  // namespace fleet::recycle
