#include "service/store/sqlite_shares.h"

#include <algorithm>

#include "service/store/tags.h"

namespace fleet::store {

namespace {

int64_t tag_of_app(std::string_view app) { return number_of_tag(app, "app"); }

}  // namespace

SqliteShares::SqliteShares(sqlite3* database) : save_(database, "INSERT OR REPLACE INTO shares VALUES (?, ?, ?)") {
  Statement(database, "SELECT app, bytes, through FROM shares").each([this](const Statement& row) {
    by_tag_[tag_of_app(row.text(0))] = {
        .app = std::string(row.text(0)), .bytes = row.number(1), .through = row.number(2), .is_saved = true};
    return true;
  });
}

int64_t SqliteShares::tag_for(std::string_view app) {
  const int64_t tag = tag_of_app(app);
  if (!by_tag_.contains(tag)) {
    by_tag_[tag].app = app;
    must_be_saved_ = true;
  }
  return tag;
}

std::string_view SqliteShares::app_of(const std::vector<TagLink>& made) const {
  const auto found = made.empty() ? by_tag_.end() : by_tag_.find(made.front().tag);
  return found == by_tag_.end() ? std::string_view() : found->second.app;
}

std::optional<int64_t> SqliteShares::largest() const {
  const auto found = std::ranges::max_element(by_tag_, {}, [](const auto& entry) { return entry.second.bytes; });
  return found == by_tag_.end() ? std::nullopt : std::optional(found->first);
}

SqliteShares::Share* SqliteShares::find(const std::vector<TagLink>& made) {
  const auto found = made.empty() ? by_tag_.end() : by_tag_.find(made.front().tag);
  return found == by_tag_.end() ? nullptr : &found->second;
}

void SqliteShares::count(Seq seq, const std::vector<TagLink>& made, int64_t bytes) {
  Share* share = find(made);
  if (share == nullptr || seq <= share->through) return;
  share->bytes += bytes;
  share->is_saved = false;
}

void SqliteShares::discount(const std::vector<TagLink>& made, int64_t bytes) {
  Share* share = find(made);
  if (share == nullptr) return;
  share->bytes -= bytes;
  share->is_saved = false;
  must_be_saved_ = true;
}

void SqliteShares::clear(int64_t tag) { discount({{.tag = tag}}, by_tag_.at(tag).bytes); }

bool SqliteShares::save(Seq head) {
  for (auto& [tag, share] : by_tag_) {
    if (share.is_saved) continue;
    if (!save_.with(share.app, share.bytes, head).run()) return false;
    share.through = head;
    share.is_saved = true;
  }
  must_be_saved_ = false;
  return true;
}

}  // namespace fleet::store
