#pragma once

#include "node/core/state.h"

// Whom the servers of a root node run as.
namespace fleet::node {

// The ids that a node may hand out, as users and as groups. Each launch takes a pair: the first for its agent, and the
// second for its game.
struct UserRange {
  static constexpr int64_t kLeastSize = 2 * (wire::kMaxSlots + wire::kMaxFinishers);

  // Above those of people, of services and of containers' subordinate ranges.
  int64_t first = 1'900'000'000;
  int64_t last = 1'999'999'999;
  bool allows_root = false;

  bool contains(int64_t id) const { return first <= id && id <= last; }
  bool is_an_agents(int64_t id) const { return contains(id) && (id - first) % 2 == 0; }
  // A pair that no launch has. It is scattered, so that the user of a server which has ended is not soon another's.
  int64_t choose(const wire::LaunchId& launch, const State& state) const;
};

// The default for a node with that /proc/self/uid_map. An unprivileged container has only the first 65,536 ids.
UserRange usual_user_range(std::string_view uid_map);
UserRange read_user_range(const Field& field, UserRange range);

struct Users {
  int64_t agent = 0;
  int64_t uid = 0;  // The game's.
  int64_t gid = 0;

  bool is_games_alone() const { return uid == agent + 1; }  // No other process on the machine has its user.
  bool is_root() const { return uid == 0; }
};

// For a launch that has that pair, and whose agent's config has that `game` section.
Result<Users> users_for(int64_t pair, const Json& game, const UserRange& range);

}  // namespace fleet::node
