#include "service/providers/census.h"

#include "base/text.h"
#include "service/fleet/annals.h"
#include "service/fleet/retirements.h"
#include "service/fleet/roster.h"

namespace fleet::providers {

namespace {

service::Standing standing_of(const scaler::Member& member, const scaler::Deployment* deployment) {
  const wire::Role& role = member.launch.role;
  service::Standing standing{role.deployment, std::string(member.machine()), member.machine_load()};
  if (deployment == nullptr || deployment->is_set_aside) return standing;
  standing.is_canary = deployment->candidate() != nullptr && role.revision == deployment->target;
  standing.canary_percent = deployment->candidate() != nullptr ? deployment->policy.canary_percent : 0;
  standing.is_outdated = member.is_drained() || member.launch.withdrawn ||
                         (!standing.is_canary && role.revision != deployment->serving().number);
  return standing;
}

}  // namespace

Note news_of(const std::string& app, const scaler::Launch& failed) {
  return {Level::warn, cat(app, "/", failed.role.server, " failed to start on ", failed.place(), ": ", failed.failure)};
}

void Census::add_write(const std::string& app, const scaler::Deployment& deployment, Transaction& writes) {
  constexpr std::array<std::string_view, 6> kEvents = {"started",  "failed",    "canary",
                                                       "released", "completed", "removing"};
  writes.put(deployment_key(app, deployment.name), to_json(deployment));
  const scaler::Deployment* before = fleet_of(app).find_deployment(deployment.name);
  const bool has_new_target = before == nullptr || before->target != deployment.target;
  if (!has_new_target && before->stage == deployment.stage) return;
  const bool went_back = has_new_target && deployment.rejected != 0;
  writes.append(service::event_of(app, cat("rollout.", went_back ? "rolled_back" : name_of(deployment.stage, kEvents)),
                                  context_.now(),
                                  {{"deployment", deployment.name},
                                   {"revision", deployment.target},
                                   {"version", deployment.find(deployment.target)->recipe.version},
                                   {"rolledBackFrom", deployment.rejected != 0 ? Json(deployment.rejected) : Json()},
                                   {"reason", Json::or_null(deployment.why)}}));
}

Census::Census(service::Context& context, service::Cluster& cluster) : context_(context), cluster_(cluster) {
  const auto watch = [this](std::string_view kind, std::function<void(const Key&)> take) {
    context_.store.watch(kind, [this, take = std::move(take)](const Key& key, bool /*by_us*/) {
      take(key);
      changed_(key.app);
    });
  };
  watch("deployment", [this](const Key& key) { read_deployment(key); });
  watch("launch", [this](const Key& key) { read_launch(key); });
  watch("node", [this](const Key& key) { read_node(key); });
  watch("drain", [this](const Key& key) {
    fleet_of(key.app).set_draining(wire::NodeId(key.id), context_.store.has(key), context_.now());
    refresh(key.app, wire::NodeId(key.id));
  });
  context.fleets.on_change([this](const std::string& app, const ServerId& id) {
    if (fleet_of(app).find(id) == nullptr) return;
    refresh(app, id);
    changed_(app);
  });
  cluster.on_change([this] { find_orphans(); });
}

scaler::Fleet& Census::fleet_of(const std::string& app) {
  const auto [entry, is_new] = fleets_.try_emplace(app);
  if (is_new) entry->second.set_cluster(kubernetes_);
  return entry->second;
}

void Census::set_cluster(const scaler::ClusterState& state) {
  if (std::exchange(kubernetes_, state) == state) return;
  for (auto& [app, fleet] : fleets_) {
    fleet.set_cluster(state);
    changed_(app);
  }
}

void Census::set_pod(const std::string& app, const ServerId& id, const std::optional<scaler::Pod>& pod) {
  scaler::Fleet& fleet = fleet_of(app);
  const auto known = fleet.pods().find(id);
  const std::optional<scaler::Pod> before =
      known == fleet.pods().end() ? std::nullopt : std::optional<scaler::Pod>(known->second);
  if (before == pod) return;
  fleet.set_pod(id, pod, context_.now());
  refresh(app, id);
  if (!before || !pod || before->machine != pod->machine) {
    for (const ServerId& neighbour : fleet.pods_on((pod ? pod : before)->machine)) refresh(app, neighbour);
  }
  if (!pod) end_launch(app, before->launch, "");
  changed_(app);
}

template <typename Read>
auto Census::read(const Key& key, Read reader) -> std::optional<std::invoke_result_t<Read, const Field&>> {
  if (!context_.store.has(key)) return std::nullopt;
  auto value = read_json(context_.store.get(key), reader);
  if (value) return std::move(*value);
  context_.note({Level::warn, cat("skipping the stored ", key.str(), ": ", value.error().message)});
  return std::nullopt;
}

void Census::read_deployment(const Key& key) {
  scaler::Fleet& fleet = fleet_of(key.app);
  std::optional<scaler::Deployment> deployment;
  if (context_.store.has(key)) {
    Result<scaler::Deployment> stored = scaler::parse_deployment(context_.store.text(key));
    deployment = stored ? std::move(*stored) : scaler::Deployment::set_aside(key.id, stored.error().message);
    if (!stored) context_.note({Level::warn, cat(key.app, "/", key.id, ": ", deployment->why)});
  }
  fleet.set_deployment(key.id, std::move(deployment));
  if (const auto group = fleet.groups().find(key.id); group != fleet.groups().end()) {
    for (const scaler::Member& member : group->second.members) refresh(key.app, member.launch.role.server);
  }
}

void Census::read_launch(const Key& key) {
  scaler::Fleet& fleet = fleet_of(key.app);
  const ServerId id(key.id);
  const auto node_of_it = [&] { return fleet.find(id) != nullptr ? fleet.find(id)->launch.node : wire::NodeId(); };
  const wire::NodeId before = node_of_it();
  fleet.set_launch(id, read(key, scaler::read_launch), context_.now());
  const wire::NodeId after = node_of_it();
  before == after ? refresh(key.app, id) : refresh(key.app, after.empty() ? before : after);
}

Time Census::cut_off_at(const scaler::NodeRecord& record, const scaler::Node* known) const {
  if (record.hung_up_at != kNever || cluster_.is_alive(record.owner)) return record.hung_up_at;
  return known != nullptr ? std::min(known->cut_off_at, context_.now()) : context_.now();
}

void Census::read_node(const Key& key) {
  scaler::Fleet& fleet = fleet_of(key.app);
  const wire::NodeId id(key.id);
  auto record = read(key, scaler::read_node_record);
  const Time since = record ? cut_off_at(*record, fleet.find_node(id)) : context_.now();
  fleet.set_node(id, std::move(record), since, context_.now());
  refresh(key.app, id);
}

void Census::find_orphans() {
  for (auto& [app, fleet] : fleets_) {
    for (const auto& [id, node] : fleet.nodes()) {
      if (node.record.owner.empty()) continue;
      if (const Time since = cut_off_at(node.record, &node); since != node.cut_off_at) {
        fleet.set_node(id, node.record, since, context_.now());
      }
    }
    changed_(app);
  }
}

void Census::refresh(const std::string& app, const ServerId& id) {
  scaler::Fleet& fleet = fleet_of(app);
  service::Index& index = context_.fleets[app];
  const service::Server* server = index.find(id);
  fleet.set_server(id, server, context_.now());
  const scaler::Member* member = fleet.find(id);
  if (server == nullptr || member == nullptr) return;
  const service::Standing standing = standing_of(*member, fleet.find_deployment(member->launch.role.deployment));
  if (standing != server->standing) index.edit(id, [&](service::Server& edited) { edited.standing = standing; });
}

void Census::refresh(const std::string& app, const wire::NodeId& id) {
  if (const scaler::Node* node = fleet_of(app).find_node(id)) {
    for (const ServerId& server : node->servers) refresh(app, server);
  }
}

void Census::add_write(const std::string& app, const scaler::Launch& launch, Transaction& writes) const {
  const ServerId& id = launch.role.server;
  const Key key = launch_key(app, id);
  writes.expect(key, context_.store.revision(key));
  if (launch.ended_at == kNever) {
    writes.put(key, to_json(launch));
    return;
  }
  launch.is_worth_keeping() ? writes.put(key, to_json(launch), kKeptAfterEnd) : writes.erase(key);
  if (context_.store.has(service::Roster::owner_key(app, id))) {
    service::Roster::add_removal(context_, app, id, "lost", writes);
  }
  if (const Key retirement = service::Retirements::key(app, id); context_.store.has(retirement)) {
    writes.erase(retirement);
  }
}

Result<std::string> Census::address_of(const service::Address& server) {
  const scaler::Member& member = *fleet_of(server.app).find(server.server);
  if (!member.launch.is_pod()) return std::string();
  const service::Server* known = context_.fleets[server.app].find(server.server);
  // Its pod is being given no time for a match.
  if (member.launch.withdrawn && !member.launch.has_worked && known == nullptr) {
    return Error{"this launch is called off"};
  }
  if (member.pod != nullptr && !member.pod->address.empty()) return member.pod->address;
  if (known != nullptr) return known->identity.address;
  return Error{"the cluster has not shown where this pod runs"};
}

void Census::end_launch(const std::string& app, const wire::LaunchId& id, const std::string& failure) {
  const scaler::Member* member = fleet_of(app).find(id);
  if (member == nullptr || member->report.connected()) return;
  scaler::Launch launch = member->launch;
  launch.ended_at = context_.now();
  if (!failure.empty()) {
    launch.failure = failure;
    launch.bad_machine.clear();
    context_.note(news_of(app, launch));
  }
  Transaction writes;
  add_write(app, launch, writes);
  context_.store.commit(std::move(writes), nullptr);
}

}  // namespace fleet::providers
