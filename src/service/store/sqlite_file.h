#pragma once

#include "io/fd.h"
#include "service/store/sqlite.h"
#include "service/store/store.h"

namespace fleet::store {

// An open SQLite file that is known to be a store, in a format that this version reads. Errors do not name the path.
class SqliteFile {
 public:
  // As its only writer. It is made if it is missing, and left readable by its owner alone.
  static Result<SqliteFile> own(const std::string& path);
  static Result<SqliteFile> read(const std::string& path);  // Beside its writer, if it has one.

  sqlite3* handle() const { return database_.get(); }
  std::string path() const { return sqlite3_db_filename(handle(), "main"); }  // Empty if it is in memory.
  bool has_moved() const;      // Its path leads to another file by now, or to none.
  std::string log_id() const;  // Tells its write-ahead log from any other file that has had that name.
  Error problem() const;
  bool execute(const std::string& sql) const;
  Statement prepare(const char* sql) const { return {handle(), sql}; }
  int64_t number(const char* sql) const { return prepare(sql).first_number().value_or(-1); }

  // The rows of `records` that follow a revision, in order: revision, key, value and expires_at.
  Statement records_after(int64_t revision, int64_t limit) const;
  static Time expiry_in(const Statement& row) { return row.is_null(3) ? kNever : Time(Millis(row.number(3))); }
  Statement record_inserter() const { return prepare("INSERT INTO records VALUES (?, ?, ?, ?)"); }
  static std::optional<int64_t> column_for(Time expiry) {
    return expiry == kNever ? std::nullopt : std::optional(epoch_ms(expiry));
  }

  // Each copy that a backup or a restore makes gets an id of its own. A store that never was one has none.
  bool mark_as_copy() const;
  std::string copy_id() const;

 private:
  Result<> lock(const std::string& path);
  Result<> open(const std::string& path, int flags);
  bool is_blank() const { return number("SELECT count(*) FROM sqlite_schema") == 0; }
  Result<> check_format() const;
  void make_private() const;

  io::Fd lock_;  // Closed last, since closing any descriptor of the file drops SQLite's own locks.
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close_v2};
};

}  // namespace fleet::store
