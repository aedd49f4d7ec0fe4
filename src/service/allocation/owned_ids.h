#pragma once

#include <set>

#include "service/principal.h"
#include "service/store/store.h"

namespace fleet::service {

// Where the records of one kind are stored, when callers choose their ids. Each player has a space of ids of their own,
// and the studio has another, so nobody can take an id that someone else is about to use.
class OwnedIds {
 public:
  OwnedIds(store::Store& store, std::string_view kind);

  static std::string stored_id(const std::string& id, const std::string& owner);

  // For a new record.
  store::Key key(const std::string& app, const std::string& id, const std::string& owner) const;
  // For what the caller means by `id`: its own record or, for the studio, that of the one player who has used the id.
  // It grants nothing, so check the record's owner.
  store::Key find(const Principal& caller, const std::string& id) const;
  bool is_used_by_a_player(const std::string& app, const std::string& id) const;

 private:
  static constexpr char kSeparator = '\x1f';  // No id that a caller chooses may have a control character.

  store::Store& store_;
  std::string kind_;
  std::set<store::Key> of_players_;
};

}  // namespace fleet::service
