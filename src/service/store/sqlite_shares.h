#pragma once

#include <map>

#include "service/store/sqlite.h"
#include "service/store/stored_history.h"

namespace fleet::store {

// How much of a SQLite history each app has. An entry's first link is of its app's tag, which so leads to all of them.
// To save the sums with every commit would dirty one more page, so each says up to which entry it has counted.
class SqliteShares {
 public:
  static constexpr auto kTable =
      "CREATE TABLE IF NOT EXISTS shares (app TEXT PRIMARY KEY, bytes INTEGER NOT NULL, through INTEGER NOT NULL)";

  explicit SqliteShares(sqlite3* database);  // With none, if there is no table.

  int64_t tag_for(std::string_view app);  // The app has a share from now on.
  // For an entry that has made these links. Empty if it was stored before there were shares.
  std::string_view app_of(const std::vector<TagLink>& made) const;
  std::optional<int64_t> largest() const;  // Its tag.

  void count(Seq seq, const std::vector<TagLink>& made, int64_t bytes);  // Unless the saved sum has it already.
  void discount(const std::vector<TagLink>& made, int64_t bytes);
  void clear(int64_t tag);

  bool must_be_saved() const { return must_be_saved_; }  // Something has changed that no entry would show again.
  bool save(Seq head);

 private:
  struct Share {
    std::string app;
    int64_t bytes = 0;
    Seq through = 0;
    bool is_saved = false;
  };

  Share* find(const std::vector<TagLink>& made);

  Statement save_;
  std::map<int64_t, Share> by_tag_;
  bool must_be_saved_ = false;
};

}  // namespace fleet::store
