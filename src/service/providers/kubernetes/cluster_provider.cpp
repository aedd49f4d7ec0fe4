#include "service/providers/kubernetes/cluster_provider.h"

#include "service/providers/kubernetes/sidecar_rights.h"
#include "service/registry/history_recorder.h"

namespace fleet::kubernetes {

ClusterProvider::ClusterProvider(service::Context& context, deployments::DeploymentCache& cache)
    : context_(context), cache_(cache) {
  cache.set_place(cluster_place());
}

std::vector<std::string> ClusterProvider::warnings(const std::string& app, const planner::DeploymentFile& file) const {
  std::vector<std::string> found;
  const wire::PodTemplate& pod = *file.server_template.pod;
  if (pod.has_sidecar && has_own_hook(pod.game())) {
    found.emplace_back(
        "the game's container has a preStop hook of its own, so that alone holds back SIGTERM if its pod is evicted "
        "during a match");
  }
  if (const std::string why = why_sidecar_cannot_kill(pod); !why.empty()) {
    found.push_back(why + ", so a container that outlives SIGTERM holds up a drain for its pod's whole grace period");
  }
  const planner::Place& cluster = *cache_[app].find_elastic_place(kProvider);
  for (const auto& [location, scale] : file.policy.pools) {
    if (!location.empty() && location != cluster.location) found.push_back(cluster.is_not_in(location));
  }
  return found;
}

Result<std::string> ClusterProvider::address_of(const std::string& app, const planner::Replica& replica) const {
  const planner::Launch& launch = replica.launch;
  const service::Server* known = context_.fleets[app].find(launch.role.server);
  // The reconciler gives such a pod no time for a match.
  if (launch.withdrawn && !launch.has_worked && known == nullptr) return Error{"this launch is called off"};
  const KnownPod* pod = replica.observed.is_shown() ? pods_.at(app).find(launch.role.server) : nullptr;
  if (pod != nullptr && !pod->address.empty()) return pod->address;
  if (known != nullptr) return known->identity.address;
  return Error{"the cluster has not shown where this pod runs"};
}

std::string ClusterProvider::store_id(const std::string& app) const {
  return schema::kStoreIds.get(context_.store, schema::kStoreIds.key(app)).value_or("");
}

std::optional<planner::Stray> ClusterProvider::as_stray(const planner::FleetState& fleet, const ServerId& id,
                                                        const Pod& pod, std::string_view our_store) {
  const bool may_have_an_agent = !pod.machine.empty() && pod.cut_off_at == kNever;
  if (!may_have_an_agent || pod.role.server != id || fleet.find(id) != nullptr) return std::nullopt;
  const planner::Place* cluster = fleet.find_elastic_place(kProvider);
  if (!cluster->connected() || !wire::is_uuid(pod.launch.str())) return std::nullopt;
  return planner::Stray{pod.role, pod.launch, cluster, pod.is_terminating, pod.is_of_another_store(our_store)};
}

std::vector<planner::Stray> ClusterProvider::strays(const std::string& app) const {
  std::vector<planner::Stray> found;
  if (!pods_.contains(app)) return found;
  const planner::FleetState& fleet = cache_[app];
  const std::string ours = store_id(app);
  for (const auto& [id, pod] : pods_.at(app).all()) {
    if (const auto stray = as_stray(fleet, id, pod, ours)) found.push_back(*stray);
  }
  return found;
}

std::optional<planner::Stray> ClusterProvider::stray_of_another_store(const std::string& app,
                                                                      const ServerId& id) const {
  const Pod* pod = pods_.contains(app) ? pods_.at(app).find(id) : nullptr;
  const std::string ours = store_id(app);
  if (pod == nullptr || !pod->is_of_another_store(ours)) return std::nullopt;
  return as_stray(cache_[app], id, *pod, ours);
}

// The kernel kills a container whole, so an agent inside it cannot tell. The history takes each part once, from
// whichever instance is first.
void ClusterProvider::record_lack_of_memory(const std::string& app, const ServerId& id, const Pod& pod) {
  if (pod.has_sidecar || !pod.game_exit || !pod.game_exit->ran_out_of_memory) return;
  const service::Server* known = context_.fleets[app].find(id);
  const planner::Replica* replica = cache_[app].find(pod.launch);
  if (known == nullptr || replica == nullptr || !context_.store.keeps_history()) return;

  service::Server server = *known;
  wire::Exit exit{.reason = wire::ExitReason::oom, .code = pod.game_exit->code};
  exit.at = pod.game_exit->ended_at != kNever ? pod.game_exit->ended_at : server.updated_at;
  for (const wire::SessionStatus& session : server.status.sessions) {
    if (exit.sessions.size() < wire::kMaxNamedSessions) exit.sessions.push_back(session.id);
  }
  service::Transaction writes;
  service::HistoryRecorder recorder(app, context_.now(), writes.entries);
  recorder.exited(server, exit);
  for (const wire::SessionStatus& session : known->status.sessions) {
    recorder.reported(server, {.id = session.id,
                               .outcome = wire::MatchOutcome::crashed,
                               .started_at = session.started_at,
                               .ended_at = exit.at,
                               .exit = exit,
                               .last_lines = pod.last_lines});
  }
  context_.store.commit(std::move(writes), nullptr);
}

void ClusterProvider::set_pod(const std::string& app, const ServerId& id, const std::optional<Pod>& pod) {
  Pods& pods = pods_[app];
  std::optional<Pod> before;
  if (const Pod* known = pods.find(id)) before = *known;
  if (before == pod) return;
  if (pod) record_lack_of_memory(app, id, *pod);
  const std::set<ServerId> changed = pods.set(id, pod, context_.now());
  if (before && (!pod || pod->launch != before->launch)) cache_.set_observation(app, id, before->launch, std::nullopt);
  for (const ServerId& one : changed) cache_.set_observation(app, one, pods.find(one)->launch, pods.observe(one));
  // Or the leader, whose watch may be behind ours, would adopt the pod.
  if (!pod && cache_.leads(app)) cache_.end_launch(app, before->launch, "");
}

}  // namespace fleet::kubernetes
