#include "node/core/users.h"

#include "base/text.h"

namespace fleet::node {

int64_t UserRange::choose(const wire::LaunchId& launch, const State& state) const {
  std::set<int64_t> taken;
  for (const auto& [slot, occupant] : state.occupants) taken.insert(occupant.user_pair);
  for (const auto& [id, finisher] : state.finishers) taken.insert(finisher.launch.user_pair);

  const auto pairs = static_cast<uint64_t>((last - first + 1) / 2);
  for (uint64_t index = std::hash<std::string>()(launch.str()) % pairs;; index = (index + 1) % pairs) {
    const int64_t pair = first + (2 * static_cast<int64_t>(index));
    if (!taken.contains(pair)) return pair;
  }
}

UserRange usual_user_range(std::string_view uid_map) {
  const UserRange wide;
  for (const std::string_view line : split(uid_map, '\n')) {
    auto numbers = split(line, ' ');  // The first id inside, the first outside, and how many.
    std::erase(numbers, "");
    if (numbers.size() != 3) continue;
    const int64_t first = parse_integer(numbers[0]).value_or(0);
    if (first <= wide.first && first + parse_integer(numbers[2]).value_or(0) > wide.last) return wide;
  }
  return uid_map.empty() ? wide : UserRange{.first = 50'000, .last = 59'999};
}

UserRange read_user_range(const Field& field, UserRange range) {
  field.allow_only({"first", "last", "allowRoot"});
  range.allows_root = field["allowRoot"].boolean_or(false);
  if (!field["first"] && !field["last"]) return range;

  constexpr int64_t kFirstOfPeople = 1000;
  constexpr int64_t kNobody = 65'534;
  range.first = field["first"].integer(kFirstOfPeople, INT32_MAX);
  range.last = field["last"].integer(kFirstOfPeople, INT32_MAX);
  if (range.last - range.first + 1 < UserRange::kLeastSize) {
    field.fail(cat("must have at least ", UserRange::kLeastSize, " ids from first to last"));
  } else if (range.contains(kNobody) || range.contains(kNobody + 1)) {
    field.fail("must leave out 65534 and 65535, which the system uses");
  }
  return range;
}

Result<Users> users_for(int64_t pair, const Json& game, const UserRange& range) {
  for (const char* key : {"uid", "gid"}) {
    if (game[key].is_null()) continue;
    const int64_t id = game[key].integer();
    if (id == 0 && !range.allows_root) {
      return Error{cat("game.", key, R"( is 0, which needs "users": {"allowRoot": true} in the node's config)")};
    }
    if (range.contains(id)) return Error{cat("game.", key, " is among the ids that the node gives to other servers")};
  }
  const int64_t uid = game["uid"].is_null() ? pair + 1 : game["uid"].integer();
  return Users{.agent = uid == 0 ? 0 : pair, .uid = uid, .gid = game["gid"].is_null() ? uid : game["gid"].integer()};
}

}  // namespace fleet::node
