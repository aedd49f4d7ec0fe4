#include "service/store/sqlite_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "io/log.h"

namespace fleet::store {

namespace {

constexpr int kApplicationId = 0x466C7444;  // "FltD"
constexpr int kLockTimeoutMs = 1000;        // For a process that is just opening or closing the file.
constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

// A row's key is its revision, so new rows go at the end and many commits share a page. Our copy finds them.
constexpr auto kSchema =
    "CREATE TABLE records (revision INTEGER PRIMARY KEY, key TEXT NOT NULL, value TEXT NOT NULL, expires_at INTEGER)";

Error in_use() {
  return {"another program has it open: stop that first, or use redis:// for instances that share a fleet"};
}

// SQLite deletes a write-ahead log whose database has gone, and with it that database's newest commits.
Result<> check_for_orphaned_log(const std::string& path) {
  const auto has_content = [](const std::string& name) {
    struct stat facts{};
    return stat(name.c_str(), &facts) == 0 && facts.st_size > 0;
  };
  if (has_content(path) || !has_content(path + "-wal")) return {};
  return Error{cat(path,
                   "-wal has the newest data of a store that is no longer there: stop any instance, and move "
                   "the -wal and -shm files to where that store went, or delete them"),
               "usage"};
}

}  // namespace

Result<SqliteFile> SqliteFile::own(const std::string& path) {
  SqliteFile file;
  if (const Result<> alone = check_for_orphaned_log(path); !alone) return alone.error();
  if (const Result<> locked = file.lock(path); !locked) return locked.error();
  if (const Result<> opened = file.open(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE); !opened) {
    return opened.error();
  }
  if (file.is_blank() && !file.execute(cat("BEGIN; ", kSchema, "; PRAGMA application_id = ", kApplicationId,
                                           "; PRAGMA user_version = ", kFormat, "; COMMIT"))) {
    return file.problem();
  }
  if (const Result<> checked = file.check_format(); !checked) return checked.error();
  file.make_private();
  return file;
}

Result<SqliteFile> SqliteFile::read(const std::string& path) {
  SqliteFile file;
  if (const io::Fd readable(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); !readable) {
    return Error{io::system_error("it cannot be opened").message, "usage"};
  }
  if (const Result<> opened = file.open(path, SQLITE_OPEN_READONLY); !opened) return opened.error();
  if (file.is_blank()) return Error{"it is empty, and not a store", "usage"};
  if (const Result<> checked = file.check_format(); !checked) return checked.error();
  return file;
}

// SQLite's exclusive mode would keep a backup out too. So the writer locks the first byte, which SQLite never does.
Result<> SqliteFile::lock(const std::string& path) {
  if (path.empty() || path == ":memory:") return {};
  lock_ = io::Fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kOwnerOnly));
  // With no code, so that a supervisor tries again: its volume may yet be mounted.
  if (!lock_) return Error{io::system_error("it cannot be opened").message};
  struct flock first_byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};
  if (fcntl(lock_.get(), F_OFD_SETLK, &first_byte) == 0) return {};
  return errno == EAGAIN || errno == EACCES ? in_use() : io::system_error("it cannot be locked");
}

Result<> SqliteFile::open(const std::string& path, int flags) {
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);  // Its count takes a lock for each allocation.
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(opened);
  if (status != SQLITE_OK) return problem();
  sqlite3_busy_timeout(opened, kLockTimeoutMs);
  if (!execute("SELECT count(*) FROM sqlite_schema")) return problem();
  return {};
}

Result<> SqliteFile::check_format() const {
  if (number("PRAGMA application_id") != kApplicationId) return Error{"it is some other program's database", "usage"};
  if (number("PRAGMA user_version") > kFormat) {
    return Error{"it was written by a later version of fleet-discovery", "usage"};
  }
  return {};
}

// Deployments' variables are in it. SQLite gives the files that it makes later the mode of the store's own.
void SqliteFile::make_private() const {
  if (!lock_) return;
  for (const char* suffix : {"", "-wal", "-shm", "-journal"}) {
    const std::string name = path() + suffix;
    if (chmod(name.c_str(), kOwnerOnly) != 0 && errno != ENOENT) {
      log::warn(io::system_error("cannot keep other users from reading ", name).message);
    }
  }
}

bool SqliteFile::has_moved() const {
  int has_moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  return has_moved != 0;
}

std::string SqliteFile::log_id() const {
  struct statx facts{};
  statx(AT_FDCWD, (path() + "-wal").c_str(), 0, STATX_INO | STATX_BTIME, &facts);
  return cat(facts.stx_dev_major, ":", facts.stx_dev_minor, " ", facts.stx_ino, " ", facts.stx_btime.tv_sec, ".",
             facts.stx_btime.tv_nsec);
}

Error SqliteFile::problem() const {
  const int code = sqlite3_errcode(handle());
  if (code == SQLITE_BUSY) return in_use();
  return {sqlite3_errmsg(handle()), code == SQLITE_NOTADB ? "usage" : ErrorCode()};
}

bool SqliteFile::execute(const std::string& sql) const {
  return sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK;
}

Statement SqliteFile::records_after(int64_t revision, int64_t limit) const {
  Statement rows =
      prepare("SELECT revision, key, value, expires_at FROM records WHERE revision > ? ORDER BY revision LIMIT ?");
  rows.with(revision, limit);
  return rows;
}

bool SqliteFile::mark_as_copy() const {
  return execute("DROP TABLE IF EXISTS copy; CREATE TABLE copy AS SELECT hex(randomblob(8)) AS id");
}

std::string SqliteFile::copy_id() const {
  std::string id;
  prepare("SELECT id FROM copy").first([&](const Statement& row) { id = row.text(0); });
  return id;
}

}  // namespace fleet::store
