#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <filesystem>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"
#include "service/files/storage.h"

namespace fleet::files {

namespace {

namespace fs = std::filesystem;

// The store may be on the same disk, and must not be the one to find it full.
constexpr uintmax_t kLeastFreeBytes = uintmax_t{1} << 30;

Error disk_error(int number) {
  const ErrorCode code = number == ENOENT                       ? "blob_missing"
                         : number == ENOSPC || number == EDQUOT ? ErrorCode("files_full")
                                                                : "no_files";
  return {io::describe_errno(number, "the folder of Discovery's files").message, code};
}

class FolderStorage final : public Storage {
 public:
  explicit FolderStorage(fs::path root) : root_(std::move(root)) {}

  Result<> list(const std::string& folder, const std::string& name_prefix, const Visit& visit) override {
    std::error_code error;
    for (fs::directory_iterator entry(root_ / folder, error); !error && entry != end(entry); entry.increment(error)) {
      const std::string name = entry->path().filename();
      struct stat facts{};
      if (!name.starts_with(name_prefix) || stat(entry->path().c_str(), &facts) != 0) continue;
      visit({name, facts.st_size, Time(Seconds(facts.st_mtim.tv_sec) + Millis(facts.st_mtim.tv_nsec / 1'000'000))});
    }
    return !error || error.value() == ENOENT ? Result<>() : disk_error(error.value());
  }

  Result<Source> find(const std::string& path) override {
    std::error_code error;
    const size_t size = fs::file_size(root_ / path, error);
    return error ? Result<Source>(disk_error(error.value())) : Source{.size = size};
  }

  Result<std::string> read(const std::string& path, size_t offset, size_t size) override {
    const io::Fd file(open((root_ / path).c_str(), O_RDONLY | O_CLOEXEC));
    std::string bytes(size, '\0');
    const ssize_t count = file ? pread(file.get(), bytes.data(), size, static_cast<off_t>(offset)) : -1;
    if (count < 0) return disk_error(errno);
    bytes.resize(count);
    return bytes;
  }

  Result<Json> request_to_write(const std::string& /*path*/, const std::string& /*sha256*/, size_t /*size*/) override {
    return Json();
  }

  Result<> write(const std::string& path, std::string_view bytes) override {
    const fs::path whole = root_ / path;
    std::error_code error;
    mkdir(root_.c_str(), S_IRWXU);
    fs::create_directories(whole.parent_path(), error);
    const uintmax_t free_bytes = error ? 0 : fs::space(whole.parent_path(), error).available;
    if (error) return Error{disk_error(error.value()).message, "no_files"};
    if (free_bytes < kLeastFreeBytes + bytes.size()) {
      return Error{"the disk of Discovery's files is full: it keeps 1 GiB free", "files_full"};
    }

    // Another instance may be writing the same blob, so the draft has a name of its own.
    const std::string draft = cat(whole.native(), ".", io::random_seed());
    const io::Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    const io::Fd folder(open(whole.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (file && io::write_all(file.get(), bytes) && fsync(file.get()) == 0 &&
        rename(draft.c_str(), whole.c_str()) == 0 && fsync(folder.get()) == 0) {
      return {};
    }
    const Error failure = disk_error(errno);
    unlink(draft.c_str());
    return failure;
  }

  Result<> remove(const std::string& path) override {
    return unlink((root_ / path).c_str()) == 0 || errno == ENOENT ? Result<>() : disk_error(errno);
  }

 private:
  const fs::path root_;
};

}  // namespace

Storage::Open folder_storage(const std::string& path) {
  return [path] { return std::make_unique<FolderStorage>(path); };
}

}  // namespace fleet::files
