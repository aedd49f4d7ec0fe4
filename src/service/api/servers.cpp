// What the fleet looks like: to players, to backends and to operators.

#include <cmath>

#include "base/metrics_text.h"
#include "base/text.h"
#include "config/config.h"
#include "service/api/fleet_state_query.h"
#include "service/api/handlers.h"
#include "service/api/selection.h"
#include "service/api/server_answers.h"
#include "service/index/trouble.h"

namespace fleet::api {

namespace {

using service::Server;
using StateCounts = std::array<int64_t, wire::kStates.size()>;

ListedServer describe_briefly(const Server& server, Json meta) {
  return {.endpoint = server.endpoint(),
          .name = server.identity.name,
          .players = server.counter(config::kPlayers),
          .meta = {server.external ? Json(server.external->meta) : std::move(meta)},
          .tier = server.external ? "heartbeat" : "agent",
          .is_trusted = server.is_trusted()};
}

ListedServer describe_publicly(const Server& server) {
  Json meta = Json::object();
  for (const auto& [key, value] : server.status.meta) {
    if (server.shows_label(key)) meta.add(key, value);
  }
  return describe_briefly(server, std::move(meta));
}

std::string detail_of(const Server& server) {
  if (!server.connected()) return "its agent is not connected";
  return server.detail();
}

ServerState describe(const ApiCall& call, const Server& server) {
  const wire::Reason reason = server.external ? wire::Reason::none : server.lifecycle().reason;
  ServerState shown{.listed = describe_briefly(server, server.status.meta),
                    .state = state_of(server),
                    .reason = name_of(reason, wire::kReasons),
                    .probe = {call.discovery.heartbeats.probe_result_of(call.app, server)},
                    .detail = detail_of(server),
                    .deployment = server.deployment_info.deployment,
                    .node = server.deployment_info.node,
                    .in_use = server.in_use(),
                    .is_private = server.is_private(),
                    .updated_at = server.updated_at,
                    .config_error = server.status.config_error};
  if (!server.external) {
    auto& counters = shown.counters.emplace();
    for (const auto& [name, counter] : server.status.counters) counters[name] = {counter.count, counter.capacity};
  }
  if (!server.pending.empty()) shown.pending_claims = server.pending_claims();
  if (!server.connected()) shown.disconnected_at = server.cut_off_at();
  if (!server.exits.empty()) shown.last_exit = {server.exits.back()};
  return shown;
}

StateCounts count_states(const service::ServerIndex& fleet) {
  StateCounts counts{};
  for (const auto& [id, server] : fleet.servers()) ++counts[static_cast<size_t>(server.lifecycle().state)];
  return counts;
}

// No more of them than of servers, for a caller who pages.
std::vector<RetirementAnswer> describe_retirements(const ApiCall& call, const FleetStateQuery& fleet_query) {
  std::vector<RetirementAnswer> all;
  for (const ServerId& id : call.service.retirements.ids(call.app)) {
    if (all.size() >= fleet_query.limit) break;
    const auto retirement = call.service.retirements.find(call.app, id);
    if (!retirement || !fleet_query.finds(id.str())) continue;
    all.push_back({.server = id,
                   .version = retirement->version,
                   .exits = !retirement->exit_run.empty(),
                   .is_away = call.fleet().find(id) == nullptr});
    if (retirement->away_since) all.back().expires_at = *retirement->away_since + schema::kRetirements.lifetime;
  }
  return all;
}

std::vector<DeploymentDemand> describe_demand(const ApiCall& call) {
  std::vector<DeploymentDemand> all;
  const planner::Plan plan = call.control.scaling.preview(call.app);
  for (const auto& [name, status] : plan.statuses) {
    for (const auto& [location, place] : status.locations) all.push_back({name, location, {place}});
  }
  return all;
}

// The whole fleet is megabytes, so it is written over several turns, straight into the text that is sent. A server that
// goes meanwhile is left out.
void answer_with_servers(ApiCall call, const service::Page& page, FleetSummary rest) {
  std::vector<std::pair<const service::ServerIndex*, ServerId>> places;
  places.reserve(page.servers.size());
  for (const Server* server : page.servers) {
    places.emplace_back(server->external ? &call.externals() : &call.fleet(), server->identity.id);
  }
  const auto text = std::make_shared<std::string>(R"({"servers":[)");
  call.respond = [text, respond = std::move(call.respond)](net::HttpResponse response) {
    response.body = std::move(text->append("],").append(response.body, 1));
    respond(std::move(response));
  };
  call.service.context.slicer.for_each(
      std::move(places),
      [call, text](const auto& place) {
        const Server* server = place.first->find(place.second);
        if (server == nullptr) return;
        text->append(text->ends_with('[') ? "" : ",").append(encode(describe(call, *server)).dump());
      },
      [call, rest = std::move(rest)] { call.answer(rest); });
}

void list_servers(const ApiCall& call) {
  constexpr double kTestsWorthARequest = 1000;
  const auto query = read_list_query(call.query(), call.warnings);
  if (!query) return call.refuse_input(query.error());
  call.check_locations(query->selection.latency);
  const size_t tests =
      (call.fleet().servers().size() + call.externals().servers().size()) * (1 + query->selection.conditions.size());
  if (!call.charge(std::floor(static_cast<double>(tests) / kTestsWorthARequest))) {
    return call.answer(Error{"too many requests from this address", "rate_limited"});
  }
  const service::Page page = service::list_servers({&call.fleet(), &call.externals()}, *query);
  ServerList list{.total = page.total, .limit = query->limit, .offset = query->offset};
  list.servers.reserve(page.servers.size());
  for (const Server* server : page.servers) list.servers.push_back(describe_publicly(*server));
  call.answer(list);
}

void get_fleet_state(const ApiCall& call) {
  const auto fleet_query = read_fleet_state_query(call.query());
  if (!fleet_query) return call.refuse_input(fleet_query.error());
  const service::Page page = fleet_query->cut({&call.fleet(), &call.externals()}, call.service.context.now());
  const size_t externals = call.externals().servers().size();
  const auto [ready, allocated, in_session, draining] = count_states(call.fleet());
  answer_with_servers(call, page,
                      {.matching = page.total,
                       .counts = {.total = call.fleet().servers().size() + externals,
                                  .ready = ready,
                                  .allocated = allocated,
                                  .in_session = in_session,
                                  .draining = draining,
                                  .external = externals},
                       .retirements = describe_retirements(call, *fleet_query),
                       .desired_ready_servers = call.service.app_settings.desired(call.app),
                       .demand = describe_demand(call)});
}

void get_server(const ApiCall& call) {
  const Server* server = call.server();
  if (server == nullptr) return;
  WholeServer whole{.state = describe(call, *server),
                    .is_connected = server->connected(),
                    .agent_version = server->agent_version,
                    .is_retiring = call.service.retirements.request_for(call.app, *server).retiring,
                    .status = {to_json(server->status)}};
  for (const wire::Exit& exit : server->exits) whole.exits.push_back({exit});
  if (call.parameter("artifacts") == "false") return call.answer(whole);
  call.service.router.ask(call.address(), Json{{"type", service::AgentGateway::kListArtifacts}},
                          [call, whole](const wire::Reply& spool) mutable {
                            if (spool) whole.artifacts = {(*spool)["artifacts"]};
                            call.answer(whole);
                          });
}

void get_metrics(const ApiCall& call) {
  const TrafficCounters& traffic = call.discovery.traffic;
  service::Service& service = call.service;
  const StateCounts counts = count_states(call.fleet());
  int64_t players = 0;
  size_t sessions = 0;
  for (const auto& [id, server] : call.fleet().servers()) {
    players += server.counter(config::kPlayers).count;
    sessions += server.status.sessions.size();
  }

  MetricsText out;
  out.gauge("fleet_discovery_build_info", "Discovery's version.").sample(1, {{"version", FLEET_VERSION}});
  out.gauge("fleet_discovery_servers", "Servers by state.");
  for (size_t state = 0; state < counts.size(); ++state) {
    out.sample(counts[state], {{"app", call.app}, {"state", wire::kStates[state]}});
  }
  out.sample(call.externals().servers().size(), {{"app", call.app}, {"state", "external"}});
  out.gauge("fleet_discovery_players", "Players on all servers.").sample(players, {{"app", call.app}});
  out.gauge("fleet_discovery_sessions", "Running sessions.").sample(sessions, {{"app", call.app}});
  out.gauge("fleet_discovery_queued_tickets", "Tickets that wait for a match.")
      .sample(service.tickets.queued(call.app).size(), {{"app", call.app}});
  out.gauge("fleet_discovery_desired_ready_servers", "Ready servers that are asked for.")
      .sample(service.app_settings.desired(call.app).value_or(0), {{"app", call.app}});
  add_deployment_metrics(call, out);
  call.discovery.webhooks.add_metrics(call.app, out);
  out.gauge("fleet_discovery_open_attempts", "Grants that await an agent's answer.")
      .sample(service.claims.open_count());
  out.gauge("fleet_discovery_agent_sockets", "Agent sockets at this instance.").sample(service.gateway.sockets());
  out.gauge("fleet_discovery_status_lag_seconds", "How late this instance is in passing counts on to the others.")
      .sample(std::chrono::duration<double>(service.gateway.status_lag()).count());
  out.gauge("fleet_discovery_instances", "Instances that share the store.").sample(service.instances.size());
  out.gauge("fleet_discovery_store_up", "1 while the store is available.").sample(service.context.store.available());
  out.gauge("fleet_discovery_store_records", "Records in the store.").sample(service.context.store.size());
  out.gauge("fleet_discovery_store_bytes", "Size of the store's records.").sample(service.context.store.bytes());
  out.gauge("fleet_discovery_store_max_bytes", "What it may grow to.").sample(service.context.store.max_bytes());
  out.counter("fleet_discovery_token_requests_total", "Requests to this instance, by the name of their token.");
  for (const auto& [name, count] : traffic.requests.at(call.app)) {
    out.sample(count, {{"app", call.app}, {"token", name}});
  }
  out.counter("fleet_discovery_http_responses_total", "Answers from this instance, by status.");
  for (const auto& [status, count] : traffic.responses) out.sample(count, {{"code", cat(status)}});
  call.respond({200, MetricsText::kContentType, out.text()});
}

}  // namespace

Shape shape_for(Of<SpooledFile> /*type*/) {
  using namespace shape;
  return record({{"id", text()},
                 {"name", text()},
                 {"size", integer()},
                 {"allocation_id", text().or_null()},
                 {"spooled_at", epoch_time()},
                 {"state", choice({"waiting", "uploading", "rejected"})},
                 {"error", text().or_null()}});
}

void add_server_routes(RouteTable& table) {
  using namespace shape;
  table.add("listServers", "GET", "/v1/apps/{publicId}/servers", may::kList, list_servers)
      .does("The server list. Also takes meta.KEY=V, meta.KEY[eq|ne|gt|ge|lt|le|contains|in]=V and latency.ID=MS")
      .query("limit", integer(), "Default 100; clamped to 1-500")
      .query("offset", integer(), "Servers to skip")
      .query("search", text(), "Part of the name")
      .query("version", text(), "Exactly this version")
      .query("hasSlots", boolean(), "true: only servers with a free seat; false: only full ones")
      .query("maxLatencyMs", number(), "Needs latency.ID")
      .query("sort", text(), "players, name, updatedAt, latency or meta.KEY; - reverses; default -players")
      .answers<ServerList>();
  table.add("getFleetState", "GET", "/v1/apps/{publicId}/fleet-state", may::kAllocateOrRead, timed<get_fleet_state>)
      .does("Every server, with its state")
      .query("search", text(), "Part of an id, name, location, deployment or node, in any case")
      .query("state", text(), "Only servers in this state")
      .query("limit", integer(), "Default: all")
      .query("offset", integer(), "In the order of ids")
      .query("trouble", choice(service::kTroubles))
      .query("sort", choice({"natural"}), "So that gs-2 is before gs-10")
      .answers(object({{"servers", list_of(shape_of<ServerState>()), required}}).merged(shape_of<FleetSummary>()));
  table.add("getServer", "GET", "/v1/apps/{publicId}/servers/{serverId}", may::kRead, get_server)
      .does("All that is known of one server")
      .query("artifacts", boolean(), "With false, its agent is not asked for them, so the answer comes at once")
      .answers<WholeServer>();
  table.add("getMetrics", "GET", "/metrics", may::kRead, get_metrics)
      .does("Prometheus metrics of this instance and the token's app")
      .takes(Body::unread)
      .responds({200, "Done", text(), "text/plain"});
}

}  // namespace fleet::api
