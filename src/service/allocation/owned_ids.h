#pragma once

#include <set>

#include "service/principal.h"
#include "service/store/store.h"

namespace fleet::service {

// Where the records of one kind are stored, when callers choose their ids. Each player has a space of ids of their own,
// and the studio has another, so nobody can take an id that someone else is about to use.
class OwnedIds {
 public:
  OwnedIds(store::Store& store, std::string_view kind) : store_(store), kind_(kind) {
    store.watch(kind_, [this](const store::Key& changed, bool /*by_us*/) {
      if (changed.id.find(kSeparator) == std::string::npos) return;
      if (store_.has(changed)) {
        of_players_.insert(changed);
      } else {
        of_players_.erase(changed);
      }
    });
  }

  static std::string stored_id(const std::string& id, const std::string& owner) {
    return owner.empty() ? id : id + kSeparator + owner;
  }

  // For a new record.
  store::Key key(const std::string& app, const std::string& id, const std::string& owner) const {
    return {kind_, app, stored_id(id, owner)};
  }

  // For what the caller means by `id`: its own record or, for the studio, that of the one player who has used the id.
  // It grants nothing, so check the record's owner.
  store::Key find(const Principal& caller, const std::string& id) const {
    store::Key own = key(caller.app, id, caller.as_owner());
    // An erasure counts too: a backend that has just cancelled its ticket must not find a stranger's in its place.
    if (store_.revision(own) != 0) return own;
    // Release 0.1.0 stored players' records in the studio's space.
    if (caller.is_player()) return key(caller.app, id, "");

    const auto first = of_players_.lower_bound({kind_, caller.app, id + kSeparator});
    const auto end = of_players_.lower_bound({kind_, caller.app, id + static_cast<char>(kSeparator + 1)});
    return first != end && std::next(first) == end ? *first : own;
  }

  bool is_used_by_a_player(const std::string& app, const std::string& id) const {
    const auto first = of_players_.lower_bound({kind_, app, id + kSeparator});
    return first != of_players_.end() && first->app == app && first->id.starts_with(id + kSeparator);
  }

 private:
  static constexpr char kSeparator = '\x1f';  // No id that a caller chooses may have a control character.

  store::Store& store_;
  std::string kind_;
  std::set<store::Key> of_players_;
};

}  // namespace fleet::service
