#pragma once

#include <memory>

#include "wire/selector.h"

namespace fleet::session {

// Views share these, and tell a change by the pointer.
using SharedLists = std::shared_ptr<const wire::Lists>;

struct ListPatch {
  std::optional<int64_t> capacity;
  std::optional<wire::Values> values;
};

// The declared lists, as the game and allocations have changed them. A refusal changes nothing.
class Lists {
 public:
  void declare(const wire::Lists& declared);  // Once any has been changed, this waits for the next game.
  void forget_game() { current_ = declared_; }

  // These need a list that exists.
  Result<> update(const std::string& name, const ListPatch& patch);
  Result<> add(const std::string& name, const std::string& value);
  Result<> remove(const std::string& name, const std::string& value);

  Result<> apply(const wire::ByName<wire::ListAction>& actions);

  const wire::List* find(std::string_view name) const;
  const SharedLists& all() const { return current_; }

 private:
  Result<> adopt(wire::Lists next);

  SharedLists declared_ = std::make_shared<wire::Lists>();
  SharedLists current_ = declared_;
};

}  // namespace fleet::session
