#pragma once

#include "service/store/history.h"
#include "service/store/sqlite.h"

namespace fleet::store {

// The history's tables in a SQLite store. Whatever writes runs inside the store's own transaction, and is false after
// an error.
class SqliteHistory {
 public:
  explicit SqliteHistory(sqlite3* database) : database_(database) {}

  bool is_open() const { return is_open_; }
  bool open(Time now);  // Makes the tables, if the store has none yet.

  bool append(const Entry& entry, Time now);
  bool is_over(const Retention& retention, Time now) const;
  bool trim(const Retention& retention, Time now, size_t most_pages);
  bool save_totals();  // Before each commit.
  void reload_totals();

  Result<Findings> scan(const Scan& scan) const;

 private:
  struct Totals {
    Seq born = 0;
    Seq head = 0;
    int64_t bytes = 0;
    bool operator==(const Totals&) const = default;
  };

  bool unmark(std::string_view marks) const;

  sqlite3* database_;
  bool is_open_ = false;
  Totals totals_;
  Totals saved_;
  Statement insert_;
  Statement mark_;
  Statement unmark_;
  Statement parts_;
  Statement texts_;
  Statement oldest_first_;
  Statement newest_first_;
  Statement oldest_;
  Statement delete_;
  Statement floor_;
  Statement set_floor_;
  Statement set_totals_;
};

}  // namespace fleet::store
