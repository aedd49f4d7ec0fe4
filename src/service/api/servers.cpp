// What the fleet looks like: to players, to backends and to operators.

#include <cmath>

#include "config/config.h"
#include "service/api/fleet_state_query.h"
#include "service/api/handlers.h"
#include "service/api/selection.h"
#include "service/index/trouble.h"
#include "service/players/answers.h"

namespace fleet::api {

namespace {

using service::Server;

Json meta_of(const Server& server, bool is_for_players) {
  if (server.external) return server.external->meta;
  Json meta = Json::object();
  for (const auto& [key, value] : server.status.meta) {
    if (!is_for_players || server.shows_label(key)) meta.add(key, value);
  }
  return meta;
}

struct ListedServer {
  static constexpr std::array<std::string_view, 2> kTiers = {"agent", "heartbeat"};

  const Server& server = kBlank<Server>;
  bool is_for_players = true;

  static void fields(auto& self, auto& field) {
    const service::Endpoint endpoint = self.server.endpoint();
    const wire::CounterStatus seats = self.server.counter(config::kPlayers);
    service::Endpoint::fields(endpoint, field);
    field("name", self.server.identity.name)("players", seats.count)("maxPlayers", seats.capacity);
    field(about("meta", "An agent's values are text; a heartbeat's are of any type"),
          Passed<AnyObject>{meta_of(self.server, self.is_for_players)});
    field(one_of("tier", kTiers), std::string_view(self.server.external ? "heartbeat" : "agent"));
    field(about("trusted", "False if it was listed with an open app's heartbeat token, which anyone may have"),
          self.server.is_trusted());
  }
};

struct ServerList {
  std::vector<ListedServer> servers;
  size_t total = 0;
  size_t limit = 0;
  size_t offset = 0;

  static void fields(auto& self, auto& field) {
    field("servers", self.servers)("totalServers", self.total)("returned", self.servers.size());
    field("limit", self.limit)("offset", self.offset);
  }
};

struct CounterAnswer {
  int64_t count = 0;
  int64_t capacity = 0;

  static void fields(auto& self, auto& field) { field("count", self.count)("capacity", self.capacity); }
};

struct ServerState {
  static constexpr std::string_view kSchemaName = "Server";
  static constexpr std::array<std::string_view, 5> kStates = {"ready", "allocated", "in_session", "draining",
                                                              "external"};

  const Server& server = kBlank<Server>;
  players::ProbeAnswer probe;

  static void fields(auto& self, auto& field) {
    const Server& known = self.server;
    const ListedServer listed{.server = known, .is_for_players = false};
    const wire::Reason reason = known.external ? wire::Reason::none : known.lifecycle().reason;
    wire::ByName<CounterAnswer> counters;
    for (const auto& [name, counter] : known.status.counters) counters[name] = {counter.count, counter.capacity};

    ListedServer::fields(listed, field);
    field(one_of("state", kStates), state_of(known));
    field.or_null(one_of("reason", wire::kReasons), name_of(reason, wire::kReasons));
    players::ProbeAnswer::fields(self.probe, field);
    field.or_null("detail", known.connected() ? known.detail() : "its agent is not connected");
    field.or_null("deployment", known.deployment_info.deployment).or_null("node", known.deployment_info.node);
    field(about("inUse", "It has a session, a player or a hold, or one is on its way"), known.in_use());
    field("private", known.is_private())("counters", only_if(!known.external, std::move(counters)));
    field(about("pendingClaims", "What grants on their way will take, by counter"),
          only_if(!known.pending.empty(), known.pending_claims()));
    field("updatedAt", known.updated_at)("disconnectedAt", only_if(!known.connected(), known.cut_off_at()));
    field.or_null("configError", known.status.config_error);
    field("lastExit", known.exits.empty() ? std::nullopt : std::optional(service::ExitAnswer{known.exits.back()}));
  }
};

struct SpooledFile {};  // For Passed: a match file, in its agent's words.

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

struct WholeServer {
  static constexpr const char* kArtifacts = "artifacts";  // Empty here: get_server() fills it in.

  ServerState state;
  bool is_retiring = false;
  std::vector<service::ExitAnswer> exits;

  static void fields(auto& self, auto& field) {
    const Server& known = self.state.server;
    ServerState::fields(self.state, field);
    field("connected", known.connected())("agentVersion", known.agent_version)("retiring", self.is_retiring);
    field(about("status", "The agent's own status frame"), Passed<AnyObject>{to_json(known.status)});
    field("exits", self.exits)(kArtifacts, Passed<std::vector<SpooledFile>>{Json::array()});
  }
};

struct ServerCounts {
  size_t total = 0;
  StateCounts by_state{};
  size_t external = 0;

  static void fields(auto& self, auto& field) {
    const auto& [ready, allocated, in_session, draining] = self.by_state;
    field("total", self.total)("ready", ready)("allocated", allocated)("inSession", in_session);
    field("draining", draining)("external", self.external);
  }
};

struct RetirementAnswer {
  ServerId server;
  std::string version;
  bool exits = false;
  bool is_away = false;
  std::optional<Time> expires_at;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server).or_null("version", self.version)("exit", self.exits)("away", self.is_away);
    field(about("expiresAt", "Epoch milliseconds, while it is away"), self.expires_at);
  }
};

struct DeploymentDemand {
  std::string deployment;
  std::string location;
  LocationDemand demand;

  static void fields(auto& self, auto& field) {
    field("deployment", self.deployment).or_null("location", self.location);
    LocationDemand::fields(self.demand, field);
  }
};

// All of fleet-state but its servers, which are written one at a time.
struct FleetSummary {
  size_t matching = 0;
  ServerCounts counts;
  std::vector<RetirementAnswer> retirements;
  std::optional<int64_t> desired_ready_servers;
  std::vector<DeploymentDemand> demand;

  static void fields(auto& self, auto& field) {
    field("matching", self.matching)("counts", self.counts)("retirements", self.retirements);
    field("desiredReadyServers", self.desired_ready_servers)("desiredByDeployment", self.demand);
  }
};

ServerState describe(const ApiCall& call, const Server& server) {
  return {server, {call.discovery.heartbeats.probe_result_of(call.app, server)}};
}

// No more of them than of servers, for a caller who pages. Those that are away come first, since nothing else shows
// them.
std::vector<RetirementAnswer> describe_retirements(const ApiCall& call, const FleetStateQuery& fleet_query) {
  std::vector<RetirementAnswer> all;
  const std::set<ServerId>& retired = call.service.retirements.ids(call.app);
  std::vector<ServerId> ids(retired.begin(), retired.end());
  std::ranges::stable_partition(ids, [&](const ServerId& id) { return call.fleet().find(id) == nullptr; });
  for (const ServerId& id : ids) {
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
  for (const Server* server : page.servers) list.servers.push_back({*server});
  call.answer(list);
}

void get_fleet_state(const ApiCall& call) {
  const auto fleet_query = read_fleet_state_query(call.query());
  if (!fleet_query) return call.refuse_input(fleet_query.error());
  const service::Page page = fleet_query->cut({&call.fleet(), &call.externals()}, call.service.context.now());
  const size_t externals = call.externals().servers().size();
  answer_with_servers(call, page,
                      {.matching = page.total,
                       .counts = {call.fleet().servers().size() + externals, count_states(call.fleet()), externals},
                       .retirements = describe_retirements(call, *fleet_query),
                       .desired_ready_servers = call.service.app_settings.desired(call.app),
                       .demand = describe_demand(call)});
}

void get_server(const ApiCall& call) {
  const Server* server = call.server();
  if (server == nullptr) return;
  WholeServer whole{describe(call, *server), call.service.retirements.request_for(call.app, *server).retiring};
  for (const wire::Exit& exit : server->exits) whole.exits.push_back({exit});
  if (call.parameter("artifacts") == "false") return call.answer(whole);
  // The answer is encoded early, because the server may go before its agent replies.
  const auto add_artifacts = [call, answer = encode(whole)](const wire::Reply& spool) mutable {
    if (spool) answer.set(WholeServer::kArtifacts, (*spool)["artifacts"]);
    call.answer(answer);
  };
  call.service.router.ask(call.address(), Json{{"type", service::AgentGateway::kListArtifacts}}, add_artifacts);
}

}  // namespace

StateCounts count_states(const service::ServerIndex& fleet) {
  StateCounts counts{};
  for (const auto& [id, server] : fleet.servers()) ++counts[static_cast<size_t>(server.lifecycle().state)];
  return counts;
}

void add_server_routes(RouteTable& table) {
  using namespace shape;
  table.add("listServers", "GET", "servers", may::kList, list_servers)
      .does("The server list. Also takes meta.KEY=V, meta.KEY[eq|ne|gt|ge|lt|le|contains|in]=V and latency.ID=MS")
      .query("limit", integer(), "Default 100; clamped to 1-500")
      .query("offset", integer(), "Servers to skip")
      .query("search", text(), "Part of the name")
      .query("version", text(), "Exactly this version")
      .query("hasSlots", boolean(), "true: only servers with a free seat; false: only full ones")
      .query("maxLatencyMs", number(), "Needs latency.ID")
      .query("sort", text(), "players, name, updatedAt, latency or meta.KEY; - reverses; default -players")
      .answers<ServerList>();
  table.add("getFleetState", "GET", "fleet-state", may::kAllocateOrRead, timed<get_fleet_state>)
      .does("Every server, with its state")
      .query("search", text(), "Part of an id, name, location, deployment or node, in any case")
      .query("state", text(), "Only servers in this state")
      .query("deployment", text(), "Only this deployment's")
      .query("node", text(), "Only this node's")
      .query("limit", integer(), "Default: all")
      .query("offset", integer(), "In the order of ids")
      .query("trouble", choice(service::kTroubles))
      .query("sort", choice({"natural"}), "So that gs-2 is before gs-10")
      .answers(object({{"servers", list_of(shape_of<ServerState>()), required}}).merged(shape_of<FleetSummary>()));
  table.add("getServer", "GET", "servers/{serverId}", may::kRead, get_server)
      .does("All that is known of one server")
      .query("artifacts", boolean(), "With false, its agent is not asked for them, so the answer comes at once")
      .answers<WholeServer>();
}

}  // namespace fleet::api
