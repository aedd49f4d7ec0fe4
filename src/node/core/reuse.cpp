#include "node/core/reuse.h"

#include <algorithm>

namespace fleet::node {

namespace {

bool is_used_by(const Kept& kept, const SlotOccupant& occupant) {
  switch (kept.kind) {
    case Kept::Kind::data:
    case Kept::Kind::launch: return occupant.id == kept.launch;
    case Kept::Kind::copy: return occupant.slot == kept.slot && occupant.has_copy && occupant.process.has_value();
    default: return occupant.build == kept.build;
  }
}

bool is_in_use(const Kept& kept, const State& state) {
  const auto needs_it = [&](const auto& entry) {
    const Finisher& finisher = entry.second;
    return kept.launch == finisher.launch.id && (kept.kind != Kept::Kind::copy || finisher.holds_slot);
  };
  return kept.is_being_written || std::ranges::any_of(state.finishers, needs_it) ||
         std::ranges::any_of(state.occupants, [&](const auto& entry) { return is_used_by(kept, entry.second); });
}

}  // namespace

// A controller that has never named a build may have lost its store, so only its own change of mind drops one.
void Reuse::want(std::set<std::string> builds) {
  if (has_heard_this_controller_) dropped_.insert(wanted_->begin(), wanted_->end());
  for (const std::string& hash : builds) dropped_.erase(hash);
  wanted_ = std::move(builds);
  has_heard_this_controller_ = true;
}

bool Reuse::has_owner(const Kept& kept) const {
  return !kept.build.empty() && (!wanted_ || wanted_->contains(kept.build));
}

Reuse::Verdict Reuse::judge(std::vector<Kept> found, const State& state, Time now) {
  std::erase_if(dropped_, [&](const std::string& hash) { return std::ranges::count(found, hash, &Kept::build) == 0; });
  std::erase_if(found, [&](const Kept& kept) { return is_in_use(kept, state); });
  std::ranges::stable_sort(found, {}, &Kept::modified_at);

  Verdict verdict;
  const auto earlier = std::exchange(unwanted_since_, {});
  auto launches = static_cast<size_t>(std::ranges::count(found, Kept::Kind::launch, &Kept::kind));
  for (Kept& kept : found) {
    Time end = kNever;
    // A launch's {data} ends with its folder.
    if (!has_owner(kept) && kept.kind != Kept::Kind::data) {
      const Time since = earlier.contains(kept.key()) ? earlier.at(kept.key()) : now;
      unwanted_since_[kept.key()] = since;
      const bool is_launch = kept.kind == Kept::Kind::launch;
      const bool ends_at_once = is_launch ? launches-- > kKeptLaunches : dropped_.contains(kept.build);
      end = ends_at_once ? now : since + (is_launch ? kLaunchLifetime : kKeptWithoutOwner);
    }
    if (end > now) verdict.next_end = std::min(verdict.next_end, end);
    (end > now ? verdict.spare : verdict.ended).push_back(std::move(kept));
  }
  // A log is small, and nothing can bring it back.
  std::ranges::stable_sort(verdict.spare, {}, [this](const Kept& kept) {
    return std::pair(has_owner(kept) || kept.kind == Kept::Kind::launch, kept.kind);
  });
  return verdict;
}

}  // namespace fleet::node
