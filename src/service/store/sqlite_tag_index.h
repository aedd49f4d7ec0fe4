#pragma once

#include <memory_resource>
#include <set>

#include "service/store/sqlite.h"
#include "service/store/stored_history.h"

namespace fleet::store {

// The index of a SQLite history. Each new link would dirty a page of its own, so they gather in memory, and then go to
// the table in order, a few with each commit. The entries have all that is needed to make the unwritten ones again.
class SqliteTagIndex {
 public:
  static constexpr size_t kGathered = 16'384;

  // The table has every link of the entries up to `written_through`, and perhaps some of those up to `head`.
  SqliteTagIndex(sqlite3* database, Seq written_through, Seq head);

  Seq written_through() const { return written_through_; }
  void add(const TagLink& link);
  void forget(const TagLink& link);  // In memory alone.

  std::vector<Seq> newest_of(int64_t tag) const;  // Those that are still gathering, oldest first.

  // These are false, or nothing, after an error.
  bool remove(const TagLink& link);
  bool write_some(Seq head);
  std::optional<std::vector<Seq>> find(int64_t tag, Seq after, Seq before, size_t limit, bool newest_first) const;

 private:
  Statement insert_;
  Statement delete_;
  Statement oldest_first_;
  Statement newest_first_;
  const Seq head_at_start_;
  Seq written_through_;
  Seq writing_through_ = 0;
  std::pmr::unsynchronized_pool_resource pool_;  // So that they lie together, and not among all that comes and goes.
  std::pmr::set<TagLink> writing_{&pool_};
  std::pmr::set<TagLink> gathering_{&pool_};
  size_t added_ = 0;  // Since some were last written.
};

}  // namespace fleet::store
