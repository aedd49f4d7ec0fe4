#include "service/store/backup.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "io/log.h"
#include "service/store/redis_backup.h"

namespace fleet::store {

namespace {

// A file that is written under another name, for its owner alone. It is deleted unless it is published.
class Draft {
 public:
  explicit Draft(const std::string& final_path)
      : final_path_(final_path), path_(final_path + ".draft-XXXXXX"), file_(mkostemp(path_.data(), O_CLOEXEC)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (file_ && !is_published_) unlink(path_.c_str());
  }

  using Fill = std::function<Result<>(const std::string& path)>;

  Result<> write(const Fill& fill) const {
    if (!file_) return io::system_error("cannot write ", final_path_);
    if (const Result<> filled = fill(path_); !filled) return filled;
    const auto copy = SqliteFile::own(path_);
    if (!copy) return copy.error();
    if (!copy->mark_as_copy()) return copy->problem();
    return {};
  }

  Result<> publish() {
    is_published_ = fsync(file_.get()) == 0 && rename(path_.c_str(), final_path_.c_str()) == 0;
    if (!is_published_) return io::system_error("cannot write ", final_path_);
    const std::string folder = std::filesystem::path(final_path_).remove_filename() / ".";
    fsync(io::Fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
    return {};
  }

 private:
  std::string final_path_;
  std::string path_;
  io::Fd file_;
  bool is_published_ = false;
};

std::string name_of(const Location& store) {
  const auto* redis = std::get_if<RedisAddress>(&store);
  return redis != nullptr ? cat("Redis at ", redis->server.str()) : std::get<std::string>(store);
}

Result<> copy_sqlite(const SqliteFile& from, const std::string& to) {
  if (!from.prepare("VACUUM INTO ?").with(to).run()) return from.problem();
  return {};
}

Result<> copy_store(const Location& store, const std::string& to) {
  if (const auto* redis = std::get_if<RedisAddress>(&store)) {
    const auto file = SqliteFile::own(to);
    return file ? copy_from_redis(*redis, *file) : file.error();
  }
  const auto file = SqliteFile::read(std::get<std::string>(store));
  return file ? copy_sqlite(*file, to) : file.error();
}

Result<> check_absent(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) return {};
  return Error{cat(path, " exists, and a backup replaces no file"), "usage"};
}

Result<> write_backup(const Location& store, const std::string& file) {
  if (const Result<> absent = check_absent(file); !absent) return absent;
  Draft draft(file);
  const Result<> written = draft.write([&](const std::string& path) { return copy_store(store, path); });
  if (!written) return written;
  if (const Result<> absent = check_absent(file); !absent) return absent;
  return draft.publish();
}

bool is_empty(const SqliteFile& store) {
  return store.number("SELECT EXISTS (SELECT 1 FROM records WHERE value != '')") == 0 &&
         store.number("SELECT EXISTS (SELECT 1 FROM entries)") <= 0;  // The first stores have no such table.
}

Result<SqliteFile> open_backup(const std::string& path) {
  auto file = SqliteFile::read(path);
  if (file && file->number("SELECT quick_check = 'ok' FROM pragma_quick_check(1)") != 1) {
    return Error{"it is damaged", "usage"};
  }
  if (file && file->copy_id().empty()) {
    if (is_empty(*file)) return Error{"it holds nothing, as a plain copy of a store that was in use may", "usage"};
    log::warn(path, " was not made by --backup, so it lacks whatever was still in its store's -wal file");
  }
  return file;
}

Result<> copy_to_sqlite(const SqliteFile& backup, const std::string& path) {
  const auto store = SqliteFile::own(path);  // Which keeps Discovery out meanwhile.
  if (!store) return store.error();
  if (store->path().empty()) return Error{"it is in memory, and would be gone at once", "usage"};
  if (!is_empty(*store)) return not_empty();
  // This removes its write-ahead log, which SQLite would otherwise apply to the file that takes its place.
  if (!store->execute("PRAGMA journal_mode = DELETE")) return store->problem();
  Draft draft(store->path());
  const Result<> written = draft.write([&](const std::string& to) { return copy_sqlite(backup, to); });
  return written ? draft.publish() : written;
}

}  // namespace

Result<> back_up(const Location& store, const std::string& file) {
  const Result<> done = write_backup(store, file);
  if (!done) return Error{cat("cannot back up ", name_of(store), ": ", done.error().message), done.error().code};
  log::info("backed up ", name_of(store), " to ", file);
  return {};
}

Result<> restore(const std::string& file, const Location& store) {
  const auto backup = open_backup(file);
  if (!backup) return Error{cat("cannot restore from ", file, ": ", backup.error().message), "usage"};
  const auto* redis = std::get_if<RedisAddress>(&store);
  const Result<> done =
      redis != nullptr ? copy_to_redis(*backup, *redis) : copy_to_sqlite(*backup, std::get<std::string>(store));
  if (!done) return Error{cat("cannot restore into ", name_of(store), ": ", done.error().message), done.error().code};
  log::info("restored ", name_of(store), " from ", file, ", with ",
            backup->number("SELECT count(*) FROM records WHERE value != ''"), " records");
  return {};
}

}  // namespace fleet::store
