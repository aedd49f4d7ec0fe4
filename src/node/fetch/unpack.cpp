#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "io/fd.h"
#include "io/program_file.h"
#include "node/fetch/fetch.h"
#include "node/fetch/windows_zip.h"

namespace fleet::node {

namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

Error problem_of(const Archive& side) {
  const char* text = archive_error_string(side.get());
  return {text != nullptr ? text : "it is damaged"};
}

// Why an archive that opened cannot be read on, and what its maker can do.
Error read_problem_of(const Archive& in) {
  if (archive_read_has_encrypted_entries(in.get()) > 0) return {"it is encrypted; pack the build without a password"};
  const char* format = archive_format_name(in.get());  // A zip's includes the method of the entry at hand.
  if (format != nullptr && std::string_view(format).ends_with("(deflation-64-bit)")) {
    return {
        "it is compressed with Deflate64, which Windows Explorer uses for large files and which cannot be read "
        "here; pack the build with 7-Zip's default method, or as a tar"};
  }
  return {cat(trim(problem_of(in).message), "; pack the build again, as a tar or as a zip with Deflate")};
}

// Short enough that the advice after it is not cut off.
std::string shown_name(std::string_view name) { return printable(name, Colours::remove, 200); }

// One spelling for each place: no "./", and no slash that is doubled or last.
std::string normal_name(const std::string& name) {
  std::string normal = std::filesystem::path(name).lexically_normal();
  if (normal.ends_with('/')) normal.pop_back();
  return normal;
}

// By its name, since a .jar or a .pk3 is a zip too, and is meant to stay one.
bool is_named_as_archive(std::string_view name) {
  constexpr std::array kEndings = {".tar", ".tar.gz",  ".tgz",  ".tar.zst", ".tzst", ".tar.xz",
                                   ".txz", ".tar.bz2", ".tbz2", ".zip",     ".7z"};
  return std::ranges::any_of(kEndings,
                             [lowered = lower(name)](const char* ending) { return lowered.ends_with(ending); });
}

Result<> make_executable_if_program(const std::string& path) {
  const io::Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!file) return io::system_error("cannot read it back");
  if (!io::begins_like_program(io::head_of(file)) || fchmod(file.get(), 0755) == 0) return {};
  return io::system_error("cannot make it executable");
}

bool stays_inside(std::string_view name) {
  return !name.starts_with('/') && std::ranges::count(split(name, '/'), "..") == 0;
}

bool open_archive(const Archive& in, const std::string& path) {
  constexpr size_t kBlockBytes = 256 << 10;
  archive_read_support_format_tar(in.get());
  archive_read_support_format_zip(in.get());
  archive_read_support_format_7zip(in.get());
  archive_read_support_filter_bzip2(in.get());
  archive_read_support_filter_gzip(in.get());
  archive_read_support_filter_xz(in.get());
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
  Unpacker(std::string path, const std::string& folder, Progress& progress)
      : path_(std::move(path)), folder_(folder), progress_(progress) {
    archive_write_disk_set_options(out_.get(), ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                                   ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT);
  }

  Result<> run() {
    if (!open_archive(in_, path_)) {
      return Error{problem_of(in_).message +
                   "; it must be a tar, plain or with gzip, zstd, xz or bzip2, or a zip or a 7z, in one part"};
    }
    if (Result<> placed = place_entries(); !placed) return placed;
    if (placed_ == 0) return Error{"it is empty"};
    if (Result<> placed = place_inner_archive(); !placed) return placed;
    return archive_write_close(out_.get()) == ARCHIVE_OK ? Result<>() : problem_of(out_);
  }

 private:
  bool is_zip() const { return archive_format(in_.get()) == ARCHIVE_FORMAT_ZIP; }

  // A CI's artifact step zips whatever it is given, an archive too. That one is unpacked in turn, and is kept, since a
  // game's command may name it.
  Result<> place_inner_archive() {
    if (!is_zip() || placed_ != 1 || last_file_.find('/') != std::string::npos || !is_named_as_archive(last_file_)) {
      return {};
    }
    inner_archive_ = last_file_;
    path_ = cat(folder_, "/", inner_archive_);
    in_.reset(archive_read_new());
    if (!open_archive(in_, path_)) return {};
    const Result<> placed = place_entries();
    return placed ? placed : Error{cat("it holds only ", shown_name(inner_archive_), ": ", placed.error().message)};
  }

  Result<> place_entries() {
    for (int64_t index = 0;; ++index) {
      archive_entry* entry = nullptr;
      const int read = archive_read_next_header(in_.get(), &entry);
      if (read == ARCHIVE_EOF) return {};
      if (read < ARCHIVE_WARN || read == ARCHIVE_RETRY || archive_entry_pathname(entry) == nullptr) {
        return read_problem_of(in_);
      }
      if (index == kMaxBuildEntries) return Error{cat("it has more than ", kMaxBuildEntries, " entries")};
      if (index == 0) from_windows_ = is_zip() && is_zip_from_windows(path_);
      const std::string stored = archive_entry_pathname(entry);
      const Result<std::string> name = from_windows_ ? name_from_windows(stored) : stored;
      if (const Result<> placed = name ? place(entry, index, *name) : name.error(); !placed) {
        return Error{cat("its entry ", shown_name(name ? *name : stored), ": ", placed.error().message)};
      }
    }
  }

  bool is_left_out(std::string_view normal) const {
    // __MACOSX is Finder's notes on the files. A tar of the folder that it is written to holds a stale part of itself.
    return normal == "__MACOSX" || normal.starts_with("__MACOSX/") ||
           (!inner_archive_.empty() && normal == inner_archive_);
  }

  Result<> place(archive_entry* entry, int64_t index, const std::string& name) {
    const char* original = archive_entry_hardlink(entry);
    if (!stays_inside(name) || (original != nullptr && !stays_inside(original)) ||
        (from_windows_ && begins_with_drive(name))) {
      return Error{"it would land outside the build; pack the build from inside its folder"};
    }
    const std::string normal = normal_name(name);
    if (is_left_out(normal)) return {};
    // PowerShell marks a folder by nothing but the backslash at its end.
    if (from_windows_ && name.ends_with('/')) archive_entry_set_filetype(entry, AE_IFDIR);
    const mode_t type = archive_entry_filetype(entry);
    if (original == nullptr && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
      return Error{"it is no file, folder or link"};
    }
    if (from_windows_ && !names_.claim(normal, type == AE_IFDIR ? "" : normal_name(archive_entry_pathname(entry)))) {
      return Error{
          "another entry has the same name, as Windows reads them; remove or rename one, and pack the build again"};
    }
    if (Result<> allowed = check_size(bytes_ + stated_size(entry)); !allowed) return allowed;
    // It asks for all the rest at once, so that the node gives nothing up for a build that will never fit.
    if (room_at(folder_) < in_whole_blocks(stated_size(entry))) {
      await_room(folder_, std::max<int64_t>(room_for_entries(path_, index), 1), progress_);
    }

    ++placed_;
    if (type == AE_IFREG) last_file_ = normal;
    return write_entry(entry, cat(folder_, "/", name));
  }

  Result<> write_entry(archive_entry* entry, const std::string& path) {
    const char* original = archive_entry_hardlink(entry);
    const mode_t type = archive_entry_filetype(entry);
    const bool executable = type == AE_IFDIR || (archive_entry_perm(entry) & 0111) != 0;
    const bool may_be_program = !executable && type == AE_IFREG && original == nullptr;
    // Any user may run the game, and nothing in it gains rights.
    archive_entry_set_perm(entry, executable ? 0755 : 0644);
    if (original != nullptr) archive_entry_copy_hardlink(entry, cat(folder_, "/", original).c_str());
    archive_entry_copy_pathname(entry, path.c_str());
    if (archive_write_header(out_.get(), entry) != ARCHIVE_OK) return problem_of(out_);
    const Result<> copied = copy_contents();
    return copied && may_be_program ? make_executable_if_program(path) : copied;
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
      if (read != ARCHIVE_OK) return read_problem_of(in_);
      bytes_ += static_cast<int64_t>(size);
      if (Result<> allowed = check_size(bytes_); !allowed) return allowed;
      await_room(folder_, static_cast<int64_t>(size), progress_);
      if (archive_write_data_block(out_.get(), block, size, offset) < 0) return problem_of(out_);
    }
  }

  std::string path_;  // Of the archive that in_ reads.
  const std::string& folder_;
  Progress& progress_;
  Archive in_{archive_read_new(), archive_read_free};
  Archive out_{archive_write_disk_new(), archive_write_free};
  int64_t bytes_ = 0;
  int64_t placed_ = 0;
  std::string last_file_;
  std::string inner_archive_;
  bool from_windows_ = false;
  WindowsNames names_;
};

}  // namespace

Result<> unpack(const std::string& archive_path, const std::string& folder, Progress& progress) {
  if (mkdir(folder.c_str(), 0755) != 0) return io::system_error("cannot make ", folder);
  const Result<> unpacked = Unpacker(archive_path, folder, progress).run();
  return unpacked ? unpacked : Error{"cannot unpack the build: " + printable(unpacked.error().message)};
}

}  // namespace fleet::node
