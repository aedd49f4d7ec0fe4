#include "service/providers/census.h"

#include "base/text.h"
#include "service/fleet/retirements.h"
#include "service/fleet/roster.h"

namespace fleet::providers {

namespace {

service::Standing standing_of(const scaler::Member& member, const scaler::Deployment* deployment) {
  const wire::Role& role = member.launch.role;
  service::Standing standing{role.deployment, member.node->id.str(), member.node->load()};
  if (deployment == nullptr) return standing;
  standing.is_canary = deployment->candidate() != nullptr && role.revision == deployment->target;
  standing.canary_percent = deployment->candidate() != nullptr ? deployment->policy.canary_percent : 0;
  standing.is_outdated = member.node->draining || member.launch.withdrawn ||
                         (!standing.is_canary && role.revision != deployment->serving().number);
  return standing;
}

}  // namespace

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
    fleets_[key.app].set_draining(wire::NodeId(key.id), context_.store.has(key), context_.now());
    refresh(key.app, wire::NodeId(key.id));
  });
  context.fleets.on_change([this](const std::string& app, const ServerId& id) {
    if (fleets_[app].find(id) == nullptr) return;
    refresh(app, id);
    changed_(app);
  });
  cluster.on_change([this] { find_orphans(); });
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
  scaler::Fleet& fleet = fleets_[key.app];
  fleet.set_deployment(key.id, read(key, scaler::read_deployment));
  if (const auto group = fleet.groups().find(key.id); group != fleet.groups().end()) {
    for (const scaler::Member& member : group->second.members) refresh(key.app, member.launch.role.server);
  }
}

void Census::read_launch(const Key& key) {
  scaler::Fleet& fleet = fleets_[key.app];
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
  scaler::Fleet& fleet = fleets_[key.app];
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
  scaler::Fleet& fleet = fleets_[app];
  service::Index& index = context_.fleets[app];
  const service::Server* server = index.find(id);
  fleet.set_server(id, server, context_.now());
  const scaler::Member* member = fleet.find(id);
  if (server == nullptr || member == nullptr) return;
  const service::Standing standing = standing_of(*member, fleet.find_deployment(member->launch.role.deployment));
  if (standing != server->standing) index.edit(id, [&](service::Server& edited) { edited.standing = standing; });
}

void Census::refresh(const std::string& app, const wire::NodeId& id) {
  if (const scaler::Node* node = fleets_[app].find_node(id)) {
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
  for (const Key& left : {service::Roster::owner_key(app, id), service::Roster::record_key(app, id),
                          service::Retirements::key(app, id)}) {
    if (context_.store.has(left)) writes.erase(left);
  }
}

}  // namespace fleet::providers
