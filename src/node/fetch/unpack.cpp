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

class Unpacker {
 public:
  explicit Unpacker(const std::string& folder) : folder_(folder) {
    archive_read_support_format_tar(in_.get());
    archive_read_support_format_zip(in_.get());
    archive_read_support_filter_gzip(in_.get());
    archive_read_support_filter_zstd(in_.get());
    archive_write_disk_set_options(out_.get(), ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                                   ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT);
  }

  Result<> run(const std::string& path) {
    constexpr size_t kBlockBytes = 256 << 10;
    if (archive_read_open_filename(in_.get(), path.c_str(), kBlockBytes) != ARCHIVE_OK) {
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
      if (const Result<> placed = place(entry, name); !placed) {
        return Error{cat("its entry ", name, ": ", placed.error().message)};
      }
    }
  }

 private:
  Result<> place(archive_entry* entry, const std::string& name) {
    const char* original = archive_entry_hardlink(entry);
    if (!stays_inside(name) || (original != nullptr && !stays_inside(original))) {
      return Error{"it would land outside the build"};
    }
    const mode_t type = archive_entry_filetype(entry);
    if (original == nullptr && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
      return Error{"it is no file, folder or link"};
    }
    const int64_t stated_size = std::min(archive_entry_size(entry), kMaxBuildBytes + 1);
    if (Result<> allowed = may_grow_to(folder_, bytes_ + stated_size); !allowed) return allowed;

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
      if (Result<> allowed = may_grow_to(folder_, bytes_); !allowed) return allowed;
      if (archive_write_data_block(out_.get(), block, size, offset) < 0) return problem_of(out_);
    }
  }

  const std::string& folder_;
  Archive in_{archive_read_new(), archive_read_free};
  Archive out_{archive_write_disk_new(), archive_write_free};
  int64_t bytes_ = 0;
};

}  // namespace

Result<> unpack(const std::string& archive_path, const std::string& folder) {
  if (mkdir(folder.c_str(), 0755) != 0) return io::system_error("cannot make ", folder);
  const Result<> unpacked = Unpacker(folder).run(archive_path);
  return unpacked ? unpacked : Error{"cannot unpack the build: " + unpacked.error().message};
}

}  // namespace fleet::node
