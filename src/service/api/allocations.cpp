#include <algorithm>

#include "config/config.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

Result<Json> find_allocation(const ApiCall& call) {
  const service::Server* server = call.fleet().find_match(call.id);
  if (server == nullptr) return service::not_found("allocation");
  const auto describe = [&](const Json& claims, Time created_at) {
    return Json{{"allocationId", call.id},
                {"status", "confirmed"},
                {"claims", claims},
                {"createdAt", created_at},
                {"expiresAt", nullptr}}
        .merge(encode(server->endpoint()));
  };
  for (const wire::SessionStatus& session : server->status.sessions) {
    if (session.id.str() == call.id) return describe(session.claims, session.started_at);
  }
  for (const wire::BackfillStatus& backfill : server->status.backfills) {
    if (backfill.id.str() == call.id) return describe(Json{{"players", backfill.seats}}, backfill.started_at);
  }
  return service::not_found("allocation");
}

}  // namespace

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
  call.service.allocator.allocate(call.app, key, std::move(*request), std::move(filters), call.caller(), may_wait);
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
  call.commit(
      service::AppSettings::save_desired(call.app, service::AppSettings::Source::backend, *servers),
      [answer = call.answerer(), servers] {
        answer(Json{{"desiredReadyServers", servers}, {"expiresIn", whole_seconds(schema::kDesiredServers.lifetime)}});
      });
}

}  // namespace fleet::api
