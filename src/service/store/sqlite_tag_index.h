#pragma once

#include <algorithm>
#include <memory_resource>
#include <set>
#include <utility>

#include "service/store/sqlite.h"
#include "service/store/stored_history.h"

namespace fleet::store {

// The index of a SQLite history. Written straight to the table, each new link would dirty a page of its own, which
// costs allocations a third of their rate. So links gather in memory, and then go to the table in order, a few with
// each commit. The entries have all that is needed to make the unwritten ones again.
class SqliteTagIndex {
 public:
  static constexpr size_t kGathered = 16'384;

  // The table has every link of the entries up to `written_through`, and perhaps some of those up to `head`.
  SqliteTagIndex(sqlite3* database, Seq written_through, Seq head)
      : database_(database), head_at_start_(head), written_through_(written_through) {}

  Seq written_through() const { return written_through_; }

  void add(const TagLink& link) {
    gathering_.insert(link);
    ++added_;
  }
  void forget(const TagLink& link) { gathering_.erase(link); }  // In memory alone.

  // Those that are still gathering, oldest first.
  std::vector<Seq> newest_of(int64_t tag) const {
    std::vector<Seq> found;
    for (auto link = gathering_.lower_bound({tag, 0}); link != gathering_.end() && link->tag == tag; ++link) {
      found.push_back(link->seq);
    }
    return found;
  }

  // After an error, remove() and write_some() return false, and find() returns nothing.
  bool remove(const TagLink& link) {
    const bool was_only_here = gathering_.erase(link) + writing_.erase(link) > 0 && link.seq > head_at_start_;
    return was_only_here || delete_.with(link.tag, link.seq).run();
  }

  bool write_some(Seq head) {
    if (writing_.empty() && gathering_.size() >= kGathered) {
      writing_.swap(gathering_);
      writing_through_ = head;
    }
    // Twice as fast as they come, so that these are done before the next have gathered.
    for (size_t left = 2 * std::exchange(added_, 0); left > 0 && !writing_.empty(); --left) {
      const TagLink link = *writing_.begin();
      writing_.erase(writing_.begin());
      if (!insert_.with(link.tag, link.seq).run()) return false;
    }
    if (writing_.empty()) written_through_ = std::max(written_through_, writing_through_);
    return true;
  }

  std::optional<std::vector<Seq>> find(int64_t tag, Seq after, Seq before, size_t limit, bool newest_first) const {
    std::vector<Seq> found;
    if (after >= before) return found;
    const auto take = [&](const Statement& row) {
      found.push_back(row.number(0));
      return found.size() < limit;
    };
    if (!(newest_first ? newest_first_ : oldest_first_).with(tag, after, before).each(take)) return std::nullopt;
    for (const auto* links : {&writing_, &gathering_}) {
      auto first = links->upper_bound({tag, after});
      if (first == links->end() || first->tag != tag) continue;
      auto last = links->lower_bound({tag, before});
      for (size_t taken = 0; first != last && taken < limit; ++taken) {
        found.push_back((newest_first ? --last : first++)->seq);
      }
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    if (newest_first) std::ranges::reverse(found);
    found.resize(std::min(found.size(), limit));
    return found;
  }

 private:
  sqlite3* database_;
  Statement insert_{database_, "INSERT OR IGNORE INTO marks VALUES (?, ?)"};
  Statement delete_{database_, "DELETE FROM marks WHERE tag = ? AND seq = ?"};
  Statement oldest_first_{database_, "SELECT seq FROM marks WHERE tag = ? AND seq > ? AND seq < ? ORDER BY seq"};
  Statement newest_first_{database_, "SELECT seq FROM marks WHERE tag = ? AND seq > ? AND seq < ? ORDER BY seq DESC"};
  const Seq head_at_start_;
  Seq written_through_;
  Seq writing_through_ = 0;
  std::pmr::unsynchronized_pool_resource pool_;  // So that they lie together, and not among all that comes and goes.
  std::pmr::set<TagLink> writing_{&pool_};
  std::pmr::set<TagLink> gathering_{&pool_};
  size_t added_ = 0;  // Since some were last written.
};

}  // namespace fleet::store
