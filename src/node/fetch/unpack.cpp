#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <algorithm>
#include <memory>

#include "io/fd.h"
#include "node/fetch/fetch.h"

namespace fleet::node {

namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

Error problem_of(const Archive& side) {
  const char* text = archive_error_string(side.get());
  return {text != nullptr ? text : "it is damaged"};
}

bool stays_inside(std::string_view name) {
  return !name.starts_with('/') && std::ranges::count(split(name, '/'), "..") == 0;
}

bool open_archive(const Archive& in, const std::string& path) {
  constexpr size_t kBlockBytes = 256 << 10;
  archive_read_support_format_tar(in.get());
  archive_read_support_format_zip(in.get());
  archive_read_support_filter_gzip(in.get());
  archive_read_support_filter_zstd(in.get());
  return archive_read_open_filename(in.get(), path.c_str(), kBlockBytes) == ARCHIVE_OK;
}

int64_t stated_size(archive_entry* entry) {
  return std::clamp<int64_t>(archive_entry_size(entry), 0, kMaxBuildBytes + 1);
}

// The room that the entries from `first` on will take, as far as they can be read.
int64_t room_for_entries(const std::string& path, int64_t first) {
  const Archive in(archive_read_new(), archive_read_free);
  if (!open_archive(in, path)) return 0;
  int64_t bytes = 0;
  archive_entry* entry = nullptr;
  for (int64_t index = 0; index < kMaxBuildEntries && bytes <= kMaxBuildBytes; ++index) {
    const int read = archive_read_next_header(in.get(), &entry);
    if (read != ARCHIVE_OK && read != ARCHIVE_WARN) break;
    if (index >= first) bytes += in_whole_blocks(stated_size(entry));
  }
  return bytes;
}

class Unpacker {
 public:
  Unpacker(const std::string& path, const std::string& folder, Progress& progress)
      : path_(path), folder_(folder), progress_(progress) {
    archive_write_disk_set_options(out_.get(), ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                                   ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT);
  }

  Result<> run() {
    if (!open_archive(in_, path_)) {
      return Error{problem_of(in_).message + "; it must be a tar, plain or with gzip or zstd, or a zip"};
    }
    for (int64_t count = 0;; ++count) {
      archive_entry* entry = nullptr;
      const int read = archive_read_next_header(in_.get(), &entry);
      if (read == ARCHIVE_EOF && count == 0) return Error{"it is empty"};
      if (read == ARCHIVE_EOF) return archive_write_close(out_.get()) == ARCHIVE_OK ? Result<>() : problem_of(out_);
      if (read < ARCHIVE_WARN || read == ARCHIVE_RETRY || archive_entry_pathname(entry) == nullptr) {
        return problem_of(in_);
      }
      if (count == kMaxBuildEntries) return Error{cat("it has more than ", kMaxBuildEntries, " entries")};
      const std::string name = archive_entry_pathname(entry);
      if (const Result<> placed = place(entry, count, name); !placed) {
        return Error{cat("its entry ", name, ": ", placed.error().message)};
      }
    }
  }

 private:
  Result<> place(archive_entry* entry, int64_t index, const std::string& name) {
    const char* original = archive_entry_hardlink(entry);
    if (!stays_inside(name) || (original != nullptr && !stays_inside(original))) {
      return Error{"it would land outside the build"};
    }
    const mode_t type = archive_entry_filetype(entry);
    if (original == nullptr && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
      return Error{"it is no file, folder or link"};
    }
    if (Result<> allowed = check_size(bytes_ + stated_size(entry)); !allowed) return allowed;
    // It asks for all the rest at once, so that the node gives nothing up for a build that will never fit.
    if (room_at(folder_) < in_whole_blocks(stated_size(entry))) {
      await_room(folder_, std::max<int64_t>(room_for_entries(path_, index), 1), progress_);
    }

    // Any user may run the game, and nothing in it gains rights.
    archive_entry_set_perm(entry, type == AE_IFDIR || (archive_entry_perm(entry) & 0111) != 0 ? 0755 : 0644);
    if (original != nullptr) archive_entry_copy_hardlink(entry, cat(folder_, "/", original).c_str());
    archive_entry_copy_pathname(entry, cat(folder_, "/", name).c_str());
    return archive_write_header(out_.get(), entry) == ARCHIVE_OK ? copy_contents() : problem_of(out_);
  }

  Result<> copy_contents() {
    for (;;) {
      const void* block = nullptr;
      size_t size = 0;
      int64_t offset = 0;
      const int read = archive_read_data_block(in_.get(), &block, &size, &offset);
      if (read == ARCHIVE_EOF) {
        return archive_write_finish_entry(out_.get()) == ARCHIVE_OK ? Result<>() : problem_of(out_);
      }
      if (read != ARCHIVE_OK) return problem_of(in_);
      bytes_ += static_cast<int64_t>(size);
      if (Result<> allowed = check_size(bytes_); !allowed) return allowed;
      await_room(folder_, static_cast<int64_t>(size), progress_);
      if (archive_write_data_block(out_.get(), block, size, offset) < 0) return problem_of(out_);
    }
  }

  const std::string& path_;
  const std::string& folder_;
  Progress& progress_;
  Archive in_{archive_read_new(), archive_read_free};
  Archive out_{archive_write_disk_new(), archive_write_free};
  int64_t bytes_ = 0;
};

}  // namespace

Result<> unpack(const std::string& archive_path, const std::string& folder, Progress& progress) {
  if (mkdir(folder.c_str(), 0755) != 0) return io::system_error("cannot make ", folder);
  const Result<> unpacked = Unpacker(archive_path, folder, progress).run();
  return unpacked ? unpacked : Error{"cannot unpack the build: " + unpacked.error().message};
}

}  // namespace fleet::node
