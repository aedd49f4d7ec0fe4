#pragma once

#include <algorithm>

#include "service/store/sqlite.h"
#include "service/store/stored_history.h"

namespace fleet::store {

// How much of a SQLite history each app has. An entry's first link is of its app's tag, which so leads to all of them.
// To save the sums with every commit would dirty one more page, so each says up to which entry it has counted.
class SqliteShares {
 public:
  static constexpr auto kTable =
      "CREATE TABLE IF NOT EXISTS shares (app TEXT PRIMARY KEY, bytes INTEGER NOT NULL, through INTEGER NOT NULL)";

  // With none, if there is no table.
  explicit SqliteShares(sqlite3* database) : save_(database, "INSERT OR REPLACE INTO shares VALUES (?, ?, ?)") {
    Statement(database, "SELECT app, bytes, through FROM shares").each([this](const Statement& row) {
      by_tag_[tag_of_app(row.text(0))] = {
          .app = std::string(row.text(0)), .bytes = row.number(1), .through = row.number(2), .is_saved = true};
      return true;
    });
  }

  // The app has a share from now on.
  int64_t tag_for(std::string_view app) {
    const int64_t tag = tag_of_app(app);
    if (!by_tag_.contains(tag)) {
      by_tag_[tag].app = app;
      must_be_saved_ = true;
    }
    return tag;
  }

  // For an entry that has made these links. Empty if it was stored before there were shares.
  std::string_view app_of(const std::vector<TagLink>& made) const {
    const auto found = made.empty() ? by_tag_.end() : by_tag_.find(made.front().tag);
    return found == by_tag_.end() ? std::string_view() : found->second.app;
  }

  std::optional<int64_t> tag_of_largest() const {
    const auto found = std::ranges::max_element(by_tag_, {}, [](const auto& entry) { return entry.second.bytes; });
    return found == by_tag_.end() ? std::nullopt : std::optional(found->first);
  }

  // Unless the saved sum has it already.
  void count(Seq seq, const std::vector<TagLink>& made, int64_t bytes) {
    Share* share = find(made);
    if (share == nullptr || seq <= share->through) return;
    share->bytes += bytes;
    share->is_saved = false;
  }

  void discount(const std::vector<TagLink>& made, int64_t bytes) {
    Share* share = find(made);
    if (share == nullptr) return;
    share->bytes -= bytes;
    share->is_saved = false;
    must_be_saved_ = true;
  }

  void clear(int64_t tag) { discount({{.tag = tag}}, by_tag_.at(tag).bytes); }

  bool must_be_saved() const { return must_be_saved_; }  // Something has changed that no entry would show again.
  bool save(Seq head) {
    for (auto& [tag, share] : by_tag_) {
      if (share.is_saved) continue;
      if (!save_.with(share.app, share.bytes, head).run()) return false;
      share.through = head;
      share.is_saved = true;
    }
    must_be_saved_ = false;
    return true;
  }

 private:
  struct Share {
    std::string app;
    int64_t bytes = 0;
    Seq through = 0;
    bool is_saved = false;
  };

  static int64_t tag_of_app(std::string_view app) { return number_of_tag(app, "app"); }

  Share* find(const std::vector<TagLink>& made) {
    const auto found = made.empty() ? by_tag_.end() : by_tag_.find(made.front().tag);
    return found == by_tag_.end() ? nullptr : &found->second;
  }

  Statement save_;
  std::map<int64_t, Share> by_tag_;
  bool must_be_saved_ = false;
};

}  // namespace fleet::store
