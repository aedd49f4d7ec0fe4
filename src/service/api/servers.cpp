// What the fleet looks like: to players, to backends and to operators.

#include <cmath>

#include "base/metrics_text.h"
#include "base/text.h"
#include "config/config.h"
#include "service/api/fleet_state_query.h"
#include "service/api/handlers.h"
#include "service/api/selection.h"

namespace fleet::api {

namespace {

using service::describe_exit;
using service::Server;
using StateCounts = std::array<int64_t, wire::kStates.size()>;

Json describe_briefly(const Server& server, Json meta) {
  const wire::CounterStatus players = server.counter(config::kPlayers);
  return encode(server.endpoint())
      .add("name", server.identity.name)
      .add("players", players.count)
      .add("maxPlayers", players.capacity)
      .add("meta", server.external ? Json(server.external->meta) : std::move(meta))
      .add("tier", server.external ? "heartbeat" : "agent")
      .add("trusted", server.is_trusted());
}

Json describe_publicly(const Server& server) {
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

Json describe(const ApiCall& call, const Server& server) {
  const players::ProbeResult probed = call.discovery.heartbeats.probe_result_of(call.app, server);
  const wire::Reason reason = server.external ? wire::Reason::none : server.lifecycle().reason;
  Json counters = Json::object();
  for (const auto& [name, counter] : server.status.counters) {
    counters.add(name, {{"count", counter.count}, {"capacity", counter.capacity}});
  }
  return describe_briefly(server, server.status.meta)
      .add("state", state_of(server))
      .add("reason", Json::or_null(std::string(name_of(reason, wire::kReasons))))
      .add("verified", Json::or_null(probed.state))
      .add("lastProbeError", Json::or_null(probed.error))
      .add("detail", Json::or_null(detail_of(server)))
      .add("deployment", Json::or_null(server.deployment_info.deployment))
      .add("node", Json::or_null(server.deployment_info.node))
      .add("inUse", server.in_use())
      .add("private", server.is_private())
      .add("counters", server.external ? Json() : std::move(counters))
      .add("pendingClaims", server.pending.empty() ? Json() : Json(server.pending_claims()))
      .add("updatedAt", server.updated_at)
      .add("disconnectedAt", server.connected() ? Json() : Json(server.cut_off_at()))
      .add("configError", Json::or_null(server.status.config_error))
      .add("lastExit", server.exits.empty() ? Json() : describe_exit(server.exits.back()));
}

StateCounts count_states(const service::ServerIndex& fleet) {
  StateCounts counts{};
  for (const auto& [id, server] : fleet.servers()) ++counts[static_cast<size_t>(server.lifecycle().state)];
  return counts;
}

// No more of them than of servers, for a caller who pages.
Json describe_retirements(const ApiCall& call, const FleetStateQuery& fleet_query) {
  Json::Array all;
  for (const ServerId& id : call.service.retirements.ids(call.app)) {
    if (all.size() >= fleet_query.limit) break;
    const auto retirement = call.service.retirements.find(call.app, id);
    if (!retirement || !fleet_query.finds(id.str())) continue;
    const std::optional<Time> since = retirement->away_since;
    all.push_back({{"serverId", id},
                   {"version", Json::or_null(retirement->version)},
                   {"exit", !retirement->exit_run.empty()},
                   {"away", call.fleet().find(id) == nullptr},
                   {"expiresAt", since ? Json(*since + schema::kRetirements.lifetime) : Json()}});
  }
  return all;
}

// The whole fleet is megabytes, so it is written over several turns, straight into the text that is sent. A server that
// goes meanwhile is left out.
void answer_with_servers(ApiCall call, const service::Page& page, Json rest) {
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
        if (server != nullptr) text->append(text->ends_with('[') ? "" : ",").append(describe(call, *server).dump());
      },
      [call, rest = std::move(rest)] { call.answer(rest); });
}

}  // namespace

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
  call.answer(
      Json{{"servers", Json::array_of(page.servers, [](const Server* server) { return describe_publicly(*server); })},
           {"totalServers", page.total},
           {"returned", page.servers.size()},
           {"limit", query->limit},
           {"offset", query->offset}});
}

void get_fleet_state(const ApiCall& call) {
  const auto fleet_query = read_fleet_state_query(call.query());
  if (!fleet_query) return call.refuse_input(fleet_query.error());
  const service::Page page = fleet_query->cut({&call.fleet(), &call.externals()}, call.service.context.now());
  const size_t externals = call.externals().servers().size();
  const auto [ready, allocated, in_session, draining] = count_states(call.fleet());
  answer_with_servers(call, page,
                      Json{{"matching", page.total},
                           {"counts",
                            {{"total", call.fleet().servers().size() + externals},
                             {"ready", ready},
                             {"allocated", allocated},
                             {"inSession", in_session},
                             {"draining", draining},
                             {"external", externals}}},
                           {"retirements", describe_retirements(call, *fleet_query)},
                           {"desiredReadyServers", call.service.app_settings.desired(call.app)},
                           {"desiredByDeployment", describe_demand(call)}});
}

void get_server(const ApiCall& call) {
  const Server* server = call.server();
  if (server == nullptr) return;
  Json whole = describe(call, *server).add("connected", server->connected()).add("agentVersion", server->agent_version);
  whole.add("retiring", call.service.retirements.request_for(call.app, *server).retiring)
      .add("status", to_json(server->status));
  whole.add("exits", Json::array_of(server->exits, describe_exit));
  if (call.parameter("artifacts") == "false") return call.answer(whole.add("artifacts", Json::array()));
  call.service.router.ask(call.address(), Json{{"type", service::AgentGateway::kListArtifacts}},
                          [call, whole](const wire::Reply& spool) {
                            call.answer(Json(whole).add("artifacts", spool ? (*spool)["artifacts"] : Json::array()));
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

}  // namespace fleet::api
