#pragma once

#include "service/store/sqlite_shares.h"
#include "service/store/sqlite_tag_index.h"

namespace fleet::store {

// The history's tables in a SQLite store. Whatever writes runs inside the store's own transaction, and is false after
// an error.
class SqliteHistory {
 public:
  explicit SqliteHistory(sqlite3* database) : database_(database) {}

  bool is_open() const { return tag_index_.has_value(); }
  void open(Time now);  // Makes the tables, if the store has none yet.

  bool append(const Entry& entry, Time now);
  bool is_over(const Retention& retention, Time now) const;
  bool trim(const Retention& retention, Time now, size_t most_pages);
  bool before_commit();
  void committed() { is_dirty_ = false; }
  void rolled_back();

  Result<ScanResult> scan(const Scan& scan) const;

  // For a history that comes from another store, oldest first, or goes to one.
  bool insert(StoredEntry entry);
  bool set_bounds(const HistoryBounds& bounds);
  static std::optional<HistoryBounds> bounds_in(sqlite3* database);  // Nothing if it has no history.
  static bool each_entry(sqlite3* database, const std::function<bool(const StoredEntry&)>& take);

 private:
  // What an entry must know of those that came before it about its subject.
  struct EntryGroup {
    Seq first = kLastSeq;
    bool rules_it_out = false;
    bool is_whole = false;  // It has the entry that began it.
    std::vector<TagLink> links;
  };

  void load();
  std::optional<std::vector<Seq>> parts_of(int64_t subject) const {
    return tag_index_->find(subject, 0, kLastSeq, 2 * kMaxParts, false);
  }
  std::optional<EntryGroup> group_for(const Entry& entry, int64_t subject) const;
  std::optional<EntryGroup> group_of(const std::vector<Seq>& parts, const Entry& entry) const;
  std::optional<Seq> next_to_go(const Retention& retention, Time now);
  std::optional<size_t> drop(Seq seq);  // Answers how many pages that may have touched.
  bool add_texts(ScanRow& scan_row, bool of_group) const;

  sqlite3* database_;
  std::optional<SqliteTagIndex> tag_index_;
  std::optional<SqliteShares> shares_;
  bool is_dirty_ = false;
  Seq born_ = 0;
  Seq head_ = 0;
  int64_t bytes_ = 0;
  Statement insert_;
  Statement entry_;
  Statement oldest_;
  Statement delete_;
  Statement floor_;
  Statement set_floor_;
  Statement set_totals_;
};

}  // namespace fleet::store
