#include "service/store/backup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "io/log.h"
#include "service/store/redis_backup.h"

namespace fleet::store {

namespace {

Result<> check_absent(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) return {};
  return Error{cat(path, " exists, and a backup replaces no file"), "usage"};
}

Result<> mark_as_copy(const std::string& path, std::string_view told_kind) {
  const auto copy = SqliteFile::own(path);
  if (!copy) return copy.error();
  const Statement tell = copy->prepare(
      "UPDATE records SET value = json_set(value, '$.is_copy', json('true')) WHERE key GLOB ? AND json_valid(value)");
  return tell.with(cat(told_kind, "/*")).run() && copy->mark_as_copy() ? Result<>() : copy->problem();
}

std::string folder_of(const std::string& path) { return std::filesystem::path(path).remove_filename() / "."; }

enum class Existing : uint8_t { keep, replace };

// `fill` writes a draft under another name, for its owner alone. That takes the path once it is whole, or is deleted.
Result<> write_copy(const std::string& path, Existing existing, std::string_view told_kind,
                    const std::function<Result<>(const std::string& draft)>& fill) {
  std::string draft = path + ".draft-XXXXXX";
  const io::Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return io::system_error("cannot write ", path);
  Result<> done = fill(draft);
  if (done) done = mark_as_copy(draft, told_kind);
  if (done && existing == Existing::keep) done = check_absent(path);
  if (done && (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0)) {
    done = io::system_error("cannot write ", path);
  }
  if (!done) {
    unlink(draft.c_str());
    return done;
  }
  fsync(io::Fd(open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  return {};
}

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

// Root restores for a Discovery that may run as another user, whom a file of root's would shut out. That user has the
// empty store, if Discovery has made it, or else its folder.
struct stat owner_of_store(const std::string& path) {
  struct stat owner{};
  if (stat(path.c_str(), &owner) != 0 || owner.st_uid == 0) stat(folder_of(path).c_str(), &owner);
  return owner;
}

Result<> copy_to_sqlite(const SqliteFile& backup, const std::string& path, std::string_view told_kind) {
  const auto store = SqliteFile::own(path);  // Which keeps Discovery out meanwhile.
  if (!store) return store.error();
  if (store->path().empty()) return Error{"it is in memory, and would be gone at once", "usage"};
  if (!is_empty(*store)) return not_empty();
  // This removes its write-ahead log, which SQLite would otherwise apply to the file that takes its place.
  if (!store->execute("PRAGMA journal_mode = DELETE")) return store->problem();
  const struct stat owner = owner_of_store(store->path());
  Result<> done = write_copy(store->path(), Existing::replace, told_kind,
                             [&](const std::string& to) { return copy_sqlite(backup, to); });
  // After a failure too, which leaves the empty store. Anyone but root keeps the file.
  std::ignore = lchown(store->path().c_str(), owner.st_uid, owner.st_gid);
  return done;
}

}  // namespace

Result<> back_up(const Location& store, const std::string& file, std::string_view told_kind) {
  Result<> done = check_absent(file);
  if (done) {
    done = write_copy(file, Existing::keep, told_kind, [&](const std::string& to) { return copy_store(store, to); });
  }
  if (!done) return Error{cat("cannot back up ", name_of(store), ": ", done.error().message), done.error().code};
  log::info("backed up ", name_of(store), " to ", file);
  return {};
}

Result<> restore(const std::string& file, const Location& store, std::string_view told_kind) {
  const auto backup = open_backup(file);
  if (!backup) return Error{cat("cannot restore from ", file, ": ", backup.error().message), "usage"};
  const auto* redis = std::get_if<RedisAddress>(&store);
  const Result<> done = redis != nullptr ? copy_to_redis(*backup, *redis, told_kind)
                                         : copy_to_sqlite(*backup, std::get<std::string>(store), told_kind);
  if (!done) return Error{cat("cannot restore into ", name_of(store), ": ", done.error().message), done.error().code};
  log::info("restored ", name_of(store), " from ", file, ", with ",
            backup->number("SELECT count(*) FROM records WHERE value != ''"), " records");
  return {};
}

}  // namespace fleet::store
