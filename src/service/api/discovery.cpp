#include "service/api/discovery.h"

#include "base/text.h"
#include "service/api/access.h"

namespace fleet::api {

namespace {

constexpr std::string_view kForwardedFor = "X-Forwarded-For";

}  // namespace

Discovery::Discovery(io::Loop& loop, service::Service& its_service, service::ControlPlane& its_control, Apps apps,
                     Settings its_settings)
    : service(its_service),
      control(its_control),
      settings(std::move(its_settings)),
      webhooks(loop, service.context, service.instances),
      probes(loop, service.context, service.instances, heartbeats),
      follower(service.context, service.instances, [this](const std::string& app, const Json& event) {
        outcomes.count(app, event);
        if (event["type"] == "match.ended") usage.count(app, event["data"]);
      }) {
  service.demand.limit_waiters(settings.limits.waiters);
  service.tickets.limit_waiters(settings.limits.waiters);
  reload(std::move(apps));
}

bool Discovery::is_from_untrusted_proxy(net::HttpExchange& exchange) const {
  return !exchange.header(kForwardedFor).empty() && !settings.proxies.trusts(exchange.peer_address());
}

void Discovery::stop_waiting() {
  webhooks.finish();
  const auto all = [](const auto&, const auto&) { return true; };
  streams.end_where(all);
  events.end_where(all);
  service.demand.turn_waiters_away();
  service.claims.stop_waiting_for_loads();
  service.tickets.limit_waiters(0);
}

// Each instance has a file of its own, and speaks for that.
void Discovery::record_changes(const Apps& next) {
  if (reloads_ == 0) return;
  service::Transaction writes;
  for (const auto& [app, written] : next.written) {
    const Json before = apps_.written.contains(app) ? apps_.written.at(app) : Json();
    if (before.with_sorted_keys() == written.with_sorted_keys()) continue;
    const service::Audit audit{app, "(the config file)", "settings", "reload", service.context.store.instance()};
    audit.add_event(writes, service.context.now(), before, written);
  }
  if (!writes.entries.empty()) service.context.store.commit(std::move(writes), nullptr);
}

void Discovery::reload(Apps apps) {
  record_changes(apps);
  for (const auto& [app, groups] : apps_.machine_groups) {
    apps.machine_groups.try_emplace(app);  // Of an app that has gone.
  }
  apps_ = std::move(apps);
  ++reloads_;
  reloaded_at_ = service.context.now();
  for (const auto& [app, agent_config] : apps_.agent_configs) {
    service.context.fleets[app];  // So that an app with no server is looked after too.
    const Json before = service.app_settings.agent_config(app);
    service.app_settings.set_initial_config(app, agent_config);
    if (service.app_settings.agent_config(app) != before) service.gateway.push_config(app);
  }
  service.gateway.close_where(
      [this](const auto& app, const auto& hash) { return !is_still_good(app, hash, may::kAgent); }, "resync",
      MessageSocket::policy);
  control.nodes.close_where([this](const auto& app, const auto& hash) { return !is_still_good(app, hash, may::kNode); },
                            "resync", MessageSocket::policy);
  streams.end_where([this](const auto& app, const auto& hash) { return !is_still_good(app, hash, may::kRead); });
  events.end_where(
      [this](const auto& app, const auto& hash) { return !is_still_good(app, hash, may::kAllocateOrRead); });
  for (const auto& [app, groups] : apps_.machine_groups) control.cache.set_machine_groups(app, groups);
  webhooks.configure(apps_.webhooks);
  files.catalog.configure(apps_.file_policies);
  std::map<std::string, players::HeartbeatSettings> by_app;
  for (const auto& [app, own] : apps_.players) by_app[app] = own.heartbeat;
  heartbeats.configure(by_app);
  probes.review_all();
  rate_limiters.clear();
}

bool Discovery::is_still_good(const std::string& app, const std::string& credential, const Access& access) const {
  if (credential.starts_with(kLaunchCredential)) {
    // Whoever had a node's token was sent launches' tokens, so those are good only while the node's latest one is.
    const planner::FleetState& fleet = control.cache[app];
    const planner::Place* place = fleet.place_of(ServerId(credential.substr(kLaunchCredential.size())));
    const planner::Node* node = place != nullptr ? fleet.find_node(place->id) : nullptr;
    if (place == nullptr || (node != nullptr && node->record.owner.empty())) return false;
    if (node == nullptr || node->record.credential.empty()) return apps_.agent_configs.contains(app);
    return is_still_good(app, node->record.credential, may::kNode);
  }
  if (credential.starts_with(kMachineCredential)) {
    const wire::NodeId name(credential.substr(kMachineCredential.size()));
    return apps_.agent_configs.contains(app) && control.cache[app].find_machine(name) != nullptr;
  }
  const auto token = apps_.tokens.find(credential);
  return token != apps_.tokens.end() && token->second.app == app && access.admits(token->second);
}

std::string Discovery::client_address(net::HttpExchange& exchange) {
  const std::string peer = exchange.peer_address();
  const std::string forwarded_for = exchange.list_header(kForwardedFor);
  if (!has_warned_of_proxy_ && is_from_untrusted_proxy(exchange)) {
    has_warned_of_proxy_ = true;
    log::warn(peer, " sends ", kForwardedFor,
              ", which is not believed, so all behind it share its rate limit, and players are "
              "sent to it for any agent that has no --address. If it is your proxy, name it with --trusted-proxy.");
  }
  return settings.proxies.client_of(peer, forwarded_for);
}

size_t Discovery::room_for_links() const {
  const size_t most = settings.limits.agents;
  return most - std::min(most, service.gateway.sockets() + control.nodes.sockets());
}

}  // namespace fleet::api
