#include "service/store/sqlite_tag_index.h"

#include <algorithm>
#include <utility>

namespace fleet::store {

SqliteTagIndex::SqliteTagIndex(sqlite3* database, Seq written_through, Seq head)
    : insert_(database, "INSERT OR IGNORE INTO marks VALUES (?, ?)"),
      delete_(database, "DELETE FROM marks WHERE tag = ? AND seq = ?"),
      oldest_first_(database, "SELECT seq FROM marks WHERE tag = ? AND seq > ? AND seq < ? ORDER BY seq"),
      newest_first_(database, "SELECT seq FROM marks WHERE tag = ? AND seq > ? AND seq < ? ORDER BY seq DESC"),
      head_at_start_(head),
      written_through_(written_through) {}

void SqliteTagIndex::add(const TagLink& link) {
  gathering_.insert(link);
  ++added_;
}

void SqliteTagIndex::forget(const TagLink& link) { gathering_.erase(link); }

std::vector<Seq> SqliteTagIndex::newest_of(int64_t tag) const {
  std::vector<Seq> found;
  for (auto link = gathering_.lower_bound({tag, 0}); link != gathering_.end() && link->tag == tag; ++link) {
    found.push_back(link->seq);
  }
  return found;
}

bool SqliteTagIndex::remove(const TagLink& link) {
  const bool was_only_here = gathering_.erase(link) + writing_.erase(link) > 0 && link.seq > head_at_start_;
  return was_only_here || delete_.with(link.tag, link.seq).run();
}

bool SqliteTagIndex::write_some(Seq head) {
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

std::optional<std::vector<Seq>> SqliteTagIndex::find(int64_t tag, Seq after, Seq before, size_t limit,
                                                     bool newest_first) const {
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

}  // namespace fleet::store
