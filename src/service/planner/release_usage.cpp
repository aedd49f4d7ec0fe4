#include "service/planner/release_usage.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/text.h"

namespace fleet::planner {

namespace {

// Four classes to each doubling of its players, and one to each fourfold length: the first matches of a release to end
// are its shortest, which are mostly loading.
std::string class_of(const MatchCost& match) {
  return cat(std::lround(4 * std::log2(std::max(match.players, 1.0))), ",", std::lround(std::log2(match.seconds) / 2));
}

void add_figure(LogSums& sums, double figure) {
  sums.sum += std::log(figure);
  sums.squares += std::log(figure) * std::log(figure);
}

bool is_usage_of(const RevisionUsage& usage, const Revision* revision) {
  return revision != nullptr && usage.revision == revision->number && usage.created_at == revision->created_at;
}

}  // namespace

double RevisionUsage::typical(Figure figure) const {
  double sum = 0;
  double count = 0;
  for (const AlikeMatches& alike : by_class | std::views::values) {
    sum += (alike.*figure).sum;
    count += alike.matches;
  }
  return std::exp(sum / count);
}

// Each later match is held against the mean of the earlier ones in its class. The later ones are taken to scatter as
// much as either side has, since a release's first matches may have a few freaks, or all be on the heaviest map.
std::optional<UsageChange> UsageChange::between(const RevisionUsage& before, const RevisionUsage& after,
                                                RevisionUsage::Figure figure) {
  double matches = 0;
  LogSums excess;
  double earlier_freedom = 0;
  double earlier_scatter = 0;
  double earlier_weight = 0;
  for (const auto& [name, later] : after.by_class) {
    if (!before.by_class.contains(name)) continue;
    const AlikeMatches& earlier = before.by_class.at(name);
    const double usual = (earlier.*figure).sum / earlier.matches;
    matches += later.matches;
    excess.sum += (later.*figure).sum - (later.matches * usual);
    excess.squares += (later.*figure).squares - (2 * usual * (later.*figure).sum) + (later.matches * usual * usual);
    earlier_freedom += earlier.matches - 1;
    earlier_scatter += (earlier.*figure).squares - (earlier.matches * usual * usual);
    earlier_weight += later.matches * later.matches / earlier.matches;
  }
  if (matches < kLeastMatches || earlier_freedom < kLeastMatches - 1) return std::nullopt;
  const double mean = excess.sum / matches;
  const double earlier_variance = earlier_scatter / earlier_freedom;
  const double variance = std::max((excess.squares - (matches * mean * mean)) / (matches - 1), earlier_variance);
  const double squared_error = ((variance * matches) + (earlier_variance * earlier_weight)) / (matches * matches);
  return UsageChange{mean, std::sqrt(std::max(squared_error, 0.0))};
}

double UsageChange::percent() const { return std::round(100 * std::expm1(mean)); }

// It is judged again after each match, so four errors are asked for, and not the usual two.
bool UsageChange::is_clearly_above(int64_t limit_percent) const {
  constexpr double kErrorsFromNone = 4;
  return mean > kErrorsFromNone * error && mean - error > std::log1p(static_cast<double>(limit_percent) / 100);
}

void ReleaseUsage::count(const Deployment& deployment, const MatchCost& match) {
  constexpr double kLeastCores = 0.005;  // The kernel counts in hundredths of a second, so less is noise.
  std::erase_if(revisions, [&](const RevisionUsage& one) { return !is_usage_of(one, deployment.find(one.revision)); });
  const Revision* revision = deployment.find(match.revision);
  if (revision == nullptr || match.started_at < revision->created_at - 1min) return;  // Its clock may be behind.
  if (find(revision) == nullptr) revisions.push_back({revision->number, revision->created_at});

  RevisionUsage& usage = *std::ranges::find(revisions, match.revision, &RevisionUsage::revision);
  AlikeMatches& alike = usage.by_class[class_of(match)];
  if (alike.matches >= AlikeMatches::kMost) {
    for (double* part :
         {&alike.matches, &alike.cpu.sum, &alike.cpu.squares, &alike.memory.sum, &alike.memory.squares}) {
      *part /= 2;
    }
  }
  add_figure(alike.cpu, std::max(match.cores, kLeastCores) / std::max(match.players, 1.0));
  add_figure(alike.memory, std::max(match.memory_mb, 1.0));
  ++alike.matches;
  ++usage.matches;
}

const RevisionUsage* ReleaseUsage::find(const Revision* revision) const {
  const auto found = std::ranges::find_if(revisions, [&](const auto& one) { return is_usage_of(one, revision); });
  return found == revisions.end() ? nullptr : &*found;
}

// A revision to which the deployment has returned is not judged again.
std::string ReleaseUsage::why_to_roll_back(const Deployment& deployment, Time now) const {
  const std::optional<int64_t> limit = deployment.policy.max_usage_increase;
  const RevisionUsage* before = find(deployment.fallback());
  const RevisionUsage* after = find(deployment.find(deployment.target));
  if (!limit || before == nullptr || after == nullptr || deployment.rejected != 0) return "";
  const bool is_released = deployment.candidate() == nullptr;
  if (is_released && (after->matches > kJudgedMatches || now > deployment.released_at + kJudgedTime)) return "";

  for (const auto& [figure, name] :
       {std::pair{&AlikeMatches::cpu, "CPU for each player"}, {&AlikeMatches::memory, "memory"}}) {
    const auto change = UsageChange::between(*before, *after, figure);
    if (!change || !change->is_clearly_above(*limit)) continue;
    return cat("in ", after->matches, " matches it needed ", change->percent(), "% more ", name, " than revision ",
               before->revision, ", and rollout.maxUsageIncrease is ", *limit, "%");
  }
  return "";
}

}  // namespace fleet::planner
