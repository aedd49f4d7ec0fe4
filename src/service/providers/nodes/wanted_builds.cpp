#include "service/providers/nodes/wanted_builds.h"

#include "wire/reports.h"

namespace fleet::nodes {

namespace {

// Not before its trial, so that a bad release reaches one node in each location, and has the source to itself there.
const wire::Build* build_to_fetch_ahead(const planner::Deployment& deployment, const planner::Node& node) {
  const planner::Revision& serving = deployment.serving();
  const planner::Scale* scale = deployment.policy.scale_at(node.location);
  const bool may_run_there = !node.draining && node.can_run(serving.kind) && scale != nullptr && scale->max > 0 &&
                             node.capacity.size().holds(serving.needs.size());
  const bool is_current = serving.is_good && !serving.is_lost && deployment.stage != planner::Stage::removing;
  const wire::Build& build = serving.server_template.build;
  return may_run_there && is_current && build.is_fetched() ? &build : nullptr;
}

}  // namespace

Json keep_builds_frame(const planner::FleetState& fleet, const wire::NodeId& id, Time now) {
  const planner::Node* node = fleet.find_node(id);
  std::set<std::string> kept;
  Json ahead = Json::array();
  size_t url_bytes = 0;
  for (const auto& [name, group] : fleet.groups()) {
    if (!group.deployment) continue;
    const planner::Deployment& deployment = *group.deployment;
    // The build that a rollback would need stays too, and that of old clients.
    for (const planner::Revision* revision :
         {deployment.find(deployment.target), deployment.fallback(), deployment.previous(now)}) {
      if (revision != nullptr) kept.insert(revision->server_template.build.sha256);
    }
    const wire::Build* build = node != nullptr ? build_to_fetch_ahead(deployment, *node) : nullptr;
    if (build == nullptr) continue;
    url_bytes += Json(build->url).dump().size();
    if (url_bytes < wire::kMaxFrameToAgent / 2) ahead.push(to_json(*build));
  }
  kept.erase("");

  return {{"type", "keep_builds"}, {"sha256", Json::Array(kept.begin(), kept.end())}, {"fetch", ahead}};
}

}  // namespace fleet::nodes
