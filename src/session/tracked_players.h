#pragma once

#include <algorithm>
#include <memory>

#include "session/refusals.h"
#include "wire/lists.h"

namespace fleet::session {

// Agones's player tracking, which has nothing to do with any list.
struct TrackedPlayers {
  std::shared_ptr<const wire::Values> ids = std::make_shared<wire::Values>();  // Views share them.
  std::optional<int64_t> capacity;

  int64_t count() const { return std::ssize(*ids); }
  bool has(std::string_view id) const { return std::ranges::find(*ids, id) != ids->end(); }

  // These two answer whether they changed anything.
  Result<bool> connect(const std::string& id, int64_t most) {
    if (has(id)) return false;
    if (count() >= most) return refused("players are already at capacity");
    wire::Values next = *ids;
    next.push_back(id);
    if (wire::json_bytes(next) > wire::kMaxListBytes) {
      return refused("out of range. Players' ids may come to at most ", wire::kMaxListBytes, " bytes");
    }
    ids = std::make_shared<wire::Values>(std::move(next));
    return true;
  }

  bool disconnect(const std::string& id) {
    wire::Values next = *ids;
    if (std::erase(next, id) == 0) return false;
    ids = std::make_shared<wire::Values>(std::move(next));
    return true;
  }

  bool operator==(const TrackedPlayers&) const = default;
};

}  // namespace fleet::session
