#include "config/config.h"
#include "service/allocation/answers.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

struct RunningAllocation {
  std::string id;
  Passed<wire::Claims> claims;
  Time created_at;
  service::Endpoint endpoint;

  static void fields(auto& self, auto& field) {
    field("allocationId", self.id)(always("status", "confirmed"), std::string_view("confirmed"))("claims", self.claims);
    field("createdAt", self.created_at)("expiresAt", nullptr);
    service::Endpoint::fields(self.endpoint, field);
  }
};

struct DesiredCapacity {
  int64_t servers = 0;

  static void fields(auto& self, auto& field) {
    field("desiredReadyServers", self.servers)("expiresIn", whole_seconds(schema::kDesiredServers.lifetime));
  }
};

Result<Json> find_allocation(const ApiCall& call) {
  const service::Server* server = call.fleet().find_match(call.id);
  if (server == nullptr) return service::not_found("allocation");
  const auto describe = [&](const Json& claims, Time created_at) {
    return encode(RunningAllocation{call.id, {claims}, created_at, server->endpoint()});
  };
  for (const wire::SessionStatus& session : server->status.sessions) {
    if (session.id.str() == call.id) return describe(session.claims, session.started_at);
  }
  for (const wire::BackfillStatus& backfill : server->status.backfills) {
    if (backfill.id.str() == call.id) return describe(Json{{"players", backfill.seats}}, backfill.started_at);
  }
  return service::not_found("allocation");
}

Shape allocation_request_shape() {
  using namespace shape;
  return object(
      {{"idempotencyKey", text(kMaxIdLength).about("Replays its answer for 600 s"), required},
       {"claims", map_of(integer(1)).with("minProperties", 1).with("maxProperties", 10), required},
       {"filters", filters()},
       {"context", context()},
       {"private", is_private()},
       {"waitMs", integer(0, service::Demand::kLongestWait.count()).about("How long it may wait for a server")}});
}

void allocate(const ApiCall& call) {
  std::string key;
  matchmaker::Filters filters;
  Millis may_wait{};
  auto request = call.read([&](const Field& body) {
    key = body["idempotencyKey"].text(1, kMaxIdLength);
    filters = matchmaker::read_filters(body.unless_empty("filters"));
    may_wait = Millis(body["waitMs"].integer_or(0, 0, service::Demand::kLongestWait.count()));
    return wire::Allocate{.claims = wire::read_claims(body["claims"]),
                          .context = body.unless_empty("context").context(wire::kMaxPostedContextBytes),
                          .is_private = body["private"].boolean_or(false)};
  });
  if (!request) return;
  call.check_locations({}, filters.meta);
  service::Caller caller = call.caller();
  caller.answer = call.discovery.outcomes.timing(call.app, "serverId", std::move(caller.answer));
  call.service.allocator.allocate(call.app, key, std::move(*request), std::move(filters), std::move(caller), may_wait);
}

void get_allocation(const ApiCall& call) { call.answer(find_allocation(call)); }

void delete_allocation(const ApiCall& call) {
  const Result<Json> found = find_allocation(call);
  call.answer(
      found ? Error{"a confirmed allocation is ended by its game, or by recycling its server", "allocation_confirmed"}
            : found);
}

void set_desired_capacity(const ApiCall& call) {
  const auto servers =
      call.read([](const Field& body) { return body["desiredReadyServers"].integer(0, config::kMaxCapacity); });
  if (!servers) return;
  const auto saved = [answer = call.answerer(), servers](service::Outcome outcome) {
    if (outcome != service::Outcome::committed) return answer(store::unavailable());
    answer(encode(DesiredCapacity{*servers}));
  };
  using service::AppSettings;
  call.service.context.store.commit(AppSettings::save_desired(call.app, AppSettings::Source::backend, *servers), saved);
}

}  // namespace

void add_allocation_routes(RouteTable& table) {
  using namespace shape;
  // A replay is of what was stored, which an earlier release may have written.
  const Shape granted = shape_of<service::Allocation>().may_lack({"ports", "version"});
  table.add("allocate", "POST", "allocations", may::kAllocate, allocate)
      .does("Start a session on a server")
      .takes(Body::foreign, allocation_request_shape())
      .answers(granted.plus({{"replayed", boolean(), required}}))
      .refuses(409, "no_capacity; or not_loaded, when three servers in a row have not loaded the match")
      .refuses(503, "agent_push_unavailable or store_unavailable: try again with the same key");
  table.add("getAllocation", "GET", "allocations/{allocationId}", may::kAllocate, get_allocation)
      .does("Read a running allocation")
      .answers<RunningAllocation>()
      .refuses(404, "Unknown, or ended");
  table.add("deleteAllocation", "DELETE", "allocations/{allocationId}", may::kAllocate, delete_allocation)
      .does("Refused: an allocation is confirmed by the time its id is known")
      .takes(Body::foreign)
      .refuses(409, "allocation_confirmed");
  table.add("setDesiredCapacity", "PUT", "desired-capacity", may::kAllocate, set_desired_capacity)
      .does("Say how many ready servers are wanted, for 600 s")
      .takes(Body::foreign, object({{"desiredReadyServers", integer(0, config::kMaxCapacity), required}}))
      .answers<DesiredCapacity>();
}

}  // namespace fleet::api
