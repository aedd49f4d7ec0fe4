#include "service/store/sqlite_marks.h"

#include <algorithm>
#include <utility>

namespace fleet::store {

SqliteMarks::SqliteMarks(sqlite3* database, Seq written_through, Seq head)
    : insert_(database, "INSERT OR IGNORE INTO marks VALUES (?, ?)"),
      delete_(database, "DELETE FROM marks WHERE tag = ? AND seq = ?"),
      oldest_first_(database, "SELECT seq FROM marks WHERE tag = ? AND seq > ? AND seq < ? ORDER BY seq"),
      newest_first_(database, "SELECT seq FROM marks WHERE tag = ? AND seq > ? AND seq < ? ORDER BY seq DESC"),
      head_at_start_(head),
      written_through_(written_through) {}

void SqliteMarks::add(const Mark& mark) {
  gathering_.insert(mark);
  ++added_;
}

void SqliteMarks::forget(const Mark& mark) { gathering_.erase(mark); }

std::vector<Seq> SqliteMarks::newest_of(int64_t tag) const {
  std::vector<Seq> found;
  for (auto mark = gathering_.lower_bound({tag, 0}); mark != gathering_.end() && mark->tag == tag; ++mark) {
    found.push_back(mark->seq);
  }
  return found;
}

bool SqliteMarks::remove(const Mark& mark) {
  const bool was_only_here = gathering_.erase(mark) + writing_.erase(mark) > 0 && mark.seq > head_at_start_;
  return was_only_here || delete_.with(mark.tag, mark.seq).run();
}

bool SqliteMarks::write_some(Seq head) {
  if (writing_.empty() && gathering_.size() >= kGathered) {
    writing_.swap(gathering_);
    writing_through_ = head;
  }
  // Twice as fast as they come, so that these are done before the next have gathered.
  for (size_t left = 2 * std::exchange(added_, 0); left > 0 && !writing_.empty(); --left) {
    const Mark mark = *writing_.begin();
    writing_.erase(writing_.begin());
    if (!insert_.with(mark.tag, mark.seq).run()) return false;
  }
  if (writing_.empty()) written_through_ = std::max(written_through_, writing_through_);
  return true;
}

std::optional<std::vector<Seq>> SqliteMarks::find(int64_t tag, Seq after, Seq before, size_t limit,
                                                  bool newest_first) const {
  std::vector<Seq> found;
  if (after >= before) return found;
  const auto take = [&](const Statement& row) {
    found.push_back(row.number(0));
    return found.size() < limit;
  };
  if (!(newest_first ? newest_first_ : oldest_first_).with(tag, after, before).each(take)) return std::nullopt;
  for (const auto* marks : {&writing_, &gathering_}) {
    auto first = marks->upper_bound({tag, after});
    if (first == marks->end() || first->tag != tag) continue;
    auto last = marks->lower_bound({tag, before});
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
