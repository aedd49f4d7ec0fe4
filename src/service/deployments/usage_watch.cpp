#include "service/deployments/usage_watch.h"

#include "base/text.h"
#include "service/registry/evidence_data.h"

namespace fleet::deployments {

planner::ReleaseUsage UsageWatch::of(const std::string& app, const std::string& deployment) const {
  const auto& table = schema::kReleaseUsage;
  return table.get(context_.store, table.key(app, deployment)).value_or(planner::ReleaseUsage());
}

void UsageWatch::count(const std::string& app, const Json& ended) {
  const auto usage = decode<service::UsageAnswer>(ended["usage"]);
  if (ended["revision"].is_null() || !usage.cpu_seconds || usage.is_shared ||
      usage.seconds < planner::MatchCost::kLeastSeconds) {
    return;
  }
  gathered_[schema::kReleaseUsage.key(app, ended["deployment"].text())].push_back(
      {.revision = ended["revision"].integer(),
       .started_at = decode<Time>(ended["startedAt"]),
       .seconds = usage.seconds,
       .players = usage.player_seconds.value_or(0) / usage.seconds,
       .cores = *usage.cpu_seconds / usage.seconds,
       .memory_mb = static_cast<double>(usage.peak_memory_mb.value_or(0))});
  if (timer_.armed()) return;
  timer_.after(kGathering, [this] {
    for (const auto& [key, matches] : std::exchange(gathered_, {})) store(key, matches);
  });
}

// It is judged after each match, since a large fleet ends all the matches that count in one second.
void UsageWatch::store(const Key& key, const std::vector<planner::MatchCost>& matches) {
  struct Finding {
    int64_t revision = 0;
    std::string reason;
  };
  const auto add = [this, key, matches](Transaction& writes) -> Result<Finding> {
    const planner::Deployment* deployment = cache_[key.app].find_deployment(key.id);
    if (deployment == nullptr || deployment->is_set_aside) return Finding();
    planner::ReleaseUsage usage = of(key.app, key.id);
    Finding finding{deployment->target};
    for (const planner::MatchCost& match : matches) {
      usage.count(*deployment, match);
      if (finding.reason.empty()) finding.reason = usage.why_to_roll_back(*deployment, context_.now());
    }
    schema::kReleaseUsage.put(writes, key, usage);
    return finding;
  };
  store::update(context_.store, key, add, [this, key](const Result<Finding>& finding) {
    if (finding && !finding->reason.empty()) roll_back(key, finding->revision, finding->reason);
  });
}

void UsageWatch::roll_back(const Key& key, int64_t revision, const std::string& reason) {
  const auto change = [this, revision, reason](planner::Deployment& deployment) {
    const Result<> is_current = deployment.check_is_current(revision);
    return is_current ? deployment.roll_back(reason, context_.now()) : is_current;
  };
  deployments_.edit(key.app, key.id, change, [this, key, revision, reason](const Result<Deployments::Edited>& edited) {
    if (edited) {
      context_.note({Level::warn, cat(key.app, "/", key.id, ": revision ", revision, " is rolled back: ", reason)});
    }
  });
}

}  // namespace fleet::deployments
