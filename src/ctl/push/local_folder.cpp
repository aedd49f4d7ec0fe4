#include "ctl/push/local_folder.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "io/folder.h"
#include "io/program_file.h"
#include "wire/build.h"

namespace fleet::ctl {

namespace {

namespace fs = std::filesystem;
using chunks::Entry;
using chunks::Manifest;

int64_t nanoseconds_of(const statx_timestamp& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; }

bool leads_outside(const Entry& link) {
  const fs::path target = (fs::path(link.path).parent_path() / link.target).lexically_normal();
  return target.is_relative() && *target.begin() == "..";
}

// Non-blocking, in case a pipe has taken its place.
io::Fd open_to_read(const std::string& path) {
  return io::Fd(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

Error LocalFolder::changed(const std::string& name) const {
  return {printable(cat(path_, "/", name, " changed while the folder was being read. Push it once it is finished"))};
}

Result<> LocalFolder::list_into(const std::string& prefix, Found& found) const {
  const auto folder = io::Folder::open(cat(path_, "/", prefix));
  const auto entries = folder ? folder->list() : folder.error();
  if (!entries) return entries.error();
  for (const io::Entry& one : *entries) {
    Entry entry{.path = prefix + one.name};
    if (entry.path == left_out_) continue;
    const auto refuse = [&](std::string_view why) { return Error{printable(cat(path_, "/", entry.path, " ", why))}; };
    if (entry.path.size() > Manifest::kMaxPathBytes || std::ranges::count(prefix, '/') >= Manifest::kMaxDepth) {
      return refuse(cat("has a path of over ", Manifest::kMaxPathBytes, " bytes or ", Manifest::kMaxDepth, " folders"));
    }
    if (std::ssize(found) == wire::kMaxBuildEntries) {
      return refuse(cat("is past the ", found.size(), " entries of a build"));
    }
    Stamp stamp;
    if (one.is_folder()) {
      entry.kind = Entry::Kind::folder;
    } else if (one.type() == S_IFLNK) {
      std::error_code error;
      entry = {Entry::Kind::link, entry.path, fs::read_symlink(folder->path_of(one.name), error)};
      if (error || entry.target.size() > Manifest::kMaxPathBytes) return refuse("is a link that cannot be read");
      if (leads_outside(entry)) {
        return refuse("is a link to something outside the folder: put a copy of that in its place");
      }
    } else if (one.type() == S_IFREG) {
      entry.kind = (one.permissions() & 0111) != 0 ? Entry::Kind::program : Entry::Kind::file;
      stamp = {static_cast<int64_t>(one.facts.stx_size), nanoseconds_of(one.facts.stx_mtime),
               nanoseconds_of(one.facts.stx_ctime)};
    } else {
      return refuse("is no file, folder or link");
    }
    found.emplace_back(entry, stamp);
    if (Result<> listed = one.is_folder() ? list_into(entry.path + "/", found) : Result<>(); !listed) return listed;
  }
  return {};
}

Result<LocalFolder::Found> LocalFolder::list() const {
  Found found;
  if (const Result<> listed = list_into("", found); !listed) return listed.error();
  std::ranges::sort(found, {}, [](const auto& one) -> const std::string& { return one.first.path; });
  return found;
}

Result<> LocalFolder::cut_file(Entry& entry, int64_t size, const std::function<void(int64_t)>& count) const {
  const io::Fd file = open_to_read(cat(path_, "/", entry.path));
  std::string window(std::min<size_t>(size, 16 * chunks::kMaxChunkBytes), '\0');
  for (int64_t offset = 0; offset < size;) {
    const auto wanted = std::min(std::ssize(window), size - offset);
    const ssize_t got = file ? pread(file.get(), window.data(), wanted, offset) : -1;
    if (got < 0 && errno != ENOENT) return io::system_error("cannot read ", printable(cat(path_, "/", entry.path)));
    if (got != wanted) return changed(entry.path);
    if (offset == 0 && io::begins_like_program(window)) entry.kind = Entry::Kind::program;
    const size_t least = offset + got == size ? 1 : chunks::kMaxChunkBytes;
    for (std::string_view rest(window.data(), got); rest.size() >= least;) {
      const std::string_view bytes = rest.substr(0, chunks::cut(rest));
      entry.chunks.push_back({chunks::hash_of(bytes), static_cast<uint32_t>(bytes.size())});
      rest.remove_prefix(bytes.size());
      offset += std::ssize(bytes);
      count(std::ssize(bytes));
    }
  }
  entry.chunks.shrink_to_fit();
  return {};
}

Result<LocalFolder> LocalFolder::read(const std::string& path, const std::string& left_out,
                                      const OnProgress& on_progress) {
  LocalFolder folder;
  folder.path_ = path;
  if (std::error_code ignored; !left_out.empty()) folder.left_out_ = fs::relative(left_out, path, ignored);
  auto found = folder.list();
  if (!found) return found.error();
  if (found->empty()) return Error{printable(path) + " is empty"};
  int64_t total = 0;
  for (const auto& [entry, stamp] : *found) total += std::min(stamp.size, wire::kMaxBuildBytes + 1);
  if (total > wire::kMaxBuildBytes) {
    return Error{cat(printable(path), " has over ", wire::kMaxBuildBytes >> 30, " GiB")};
  }

  int64_t bytes = 0;
  const auto count = [&](int64_t more) { on_progress(bytes += more, total); };
  folder.manifest.entries.reserve(found->size());
  for (auto& [entry, stamp] : *found) {
    if (Result<> cut = entry.has_content() ? folder.cut_file(entry, stamp.size, count) : Result<>(); !cut) {
      return cut.error();
    }
    if (entry.target.starts_with('/') && folder.warnings.size() < kMaxWarnings) {
      folder.warnings.push_back(cat(entry.path, " is a link to ", entry.target,
                                    ", which each node must have. If that is in this folder, make the link relative"));
    }
    folder.manifest.entries.push_back(std::move(entry));
    folder.stamps_.push_back(stamp);
  }
  return folder;
}

Result<std::string> LocalFolder::read_again(const Entry& entry, int64_t offset, const chunks::Chunk& chunk) const {
  std::optional<std::string> bytes = chunk.read_at(open_to_read(cat(path_, "/", entry.path)).get(), offset);
  if (!bytes) return changed(entry.path);
  return std::move(*bytes);
}

Result<> LocalFolder::check_unchanged() const {
  const auto found = list();
  if (!found) return found.error();
  const std::vector<Entry>& entries = manifest.entries;
  for (size_t index = 0; index < std::min(found->size(), entries.size()); ++index) {
    const auto& [now, stamp] = (*found)[index];
    if (now.path != entries[index].path || now.target != entries[index].target || stamp != stamps_[index]) {
      return changed(std::min(now.path, entries[index].path));
    }
  }
  if (found->size() == entries.size()) return {};
  return changed(found->size() > entries.size() ? found->back().first.path : entries.back().path);
}

}  // namespace fleet::ctl
