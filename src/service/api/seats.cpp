// Getting players in: holds and joinable sessions.

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "service/api/handlers.h"
#include "service/api/selection.h"
#include "service/players/requests.h"

namespace fleet::api {

namespace {

wire::HoldSeats read_hold(const Field& body, const Principal& principal) {
  wire::HoldSeats hold{.seats = body.unless_empty("seats").integer_or(1, 1, wire::kMaxHoldSeats),
                       .context = body.unless_empty("context").context(wire::kMaxPostedContextBytes),
                       .ttl = Seconds(body.unless_empty("ttlSeconds").integer_or(60, 5, 300))};
  if (const Field ids = body.unless_empty("playerIds")) {
    hold.player_ids = ids.texts(wire::kMaxHoldSeats, wire::kMaxPlayerIdLength);
    if (std::ssize(*hold.player_ids) != hold.seats) {
      ids.fail(cat("must name one player for each of the ", hold.seats, " seats"));
    }
  }
  if (principal.is_player()) players::check_hold(body, principal.name, hold);
  return hold;
}

// Plain ASCII, so that a status with a thousand of them still fits a frame.
ReservationId read_reservation_id(const Field& field) {
  std::string id = field.text_or("", 1, kMaxIdLength);
  if (!std::ranges::all_of(id, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
    field.fail("must be printable ASCII");
  }
  return ReservationId(std::move(id));
}

int64_t available_seats(const ApiCall& call) {
  const service::Server* server = call.service.allocator.find_open_server(call.address());
  if (server == nullptr) return 0;
  if (!call.principal.is_player()) return server->free(config::kPlayers);
  return server->is_private() ? 0 : server->seats_for_players();
}

Json describe_record(const service::Server& server, Time now) {
  const wire::JoinableStatus* live = server.joinable(now);
  if (live == nullptr) return {};
  return {{"queue", live->record.queue},
          {"openSeats", live->published_seats},
          {"effectiveOpenSeats", server.open_seats(now)},
          {"sessionSize", live->record.session_size},
          {"sessionId", Json::or_null(live->record.public_id())},
          {"attributes", to_json(live->record.attributes, live->record.traits)},
          {"publisher", live->from_game ? "agent" : "backend"},
          {"publishedAt", server.updated_at - live->age},
          {"expiresAt", server.updated_at + live->record.ttl}};
}

Json describe_excess(const service::Server* server, int64_t open_seats) {
  const wire::CounterStatus players = server != nullptr ? server->counter(config::kPlayers) : wire::CounterStatus();
  return {{"openSeats", open_seats},
          {"freeCapacity", players.capacity - players.count},
          {"counter", {{"name", config::kPlayers}, {"count", players.count}, {"capacity", players.capacity}}}};
}

}  // namespace

// For all its players together, since anyone can be many players.
bool may_make_grant(const ApiCall& call) {
  return !call.principal.is_player() || call.spend("new holds and tickets from this app's players", 100, 1000);
}

service::Answered answerer_with_limits(const ApiCall& call) {
  return [call](const Result<Json>& outcome) {
    const std::string code = outcome ? "" : outcome.error().code;
    if (code != "too_many_reservations" && code != "too_many_tickets") return call.answer(outcome);
    const size_t limit = code == "too_many_tickets" ? 1 : service::Allocator::kMaxHoldsOfAPlayer;
    call.respond(failure(409, outcome.error(), {{"limit", limit}, {"active", limit}}));
  };
}

void reserve(const ApiCall& call) {
  auto hold = call.read([&](const Field& body) {
    wire::HoldSeats read = read_hold(body, call.principal);
    read.id = read_reservation_id(body.unless_empty("reservationId"));
    return read;
  });
  if (!hold || !may_make_grant(call)) return;
  service::Caller caller = call.caller();
  caller.answer = [call](const Result<Json>& outcome) {
    if (outcome || outcome.error().code != "no_seats") return answerer_with_limits(call)(outcome);
    call.respond(failure(409, outcome.error(), {{"available", available_seats(call)}}));
  };
  call.service.allocator.reserve(call.principal, ServerId(call.id), std::move(*hold), std::move(caller));
}

void quick_join(const ApiCall& call) {
  std::string key;
  service::Selection selection;
  auto hold = call.read([&](const Field& body) {
    key = body.unless_empty("idempotencyKey").text_or("", 1, kMaxIdLength);
    selection = read_selection(body, call.warnings);
    return read_hold(body, call.principal);
  });
  if (!hold || !may_make_grant(call)) return;
  call.check_locations(selection.latency);
  call.service.allocator.quick_join(call.principal, key, std::move(*hold), std::move(selection),
                                    {answerer_with_limits(call), call.caller().is_waiting});
}

void get_reservation(const ApiCall& call) {
  const Result<service::Hold> hold = call.service.allocator.find_hold(call.principal, ReservationId(call.id));
  if (!hold) return call.answer(hold.error());
  call.answer(service::as_of(encode(*hold), call.service.context.now()));
}

void delete_reservation(const ApiCall& call) {
  call.service.allocator.release(call.principal, ReservationId(call.id), call.answerer());
}

void publish_joinable(const ApiCall& call) {
  const auto record = call.read([](const Field& body) {
    wire::Joinable read = wire::read_joinable_body(body);
    read.session = AllocationId(body.unless_empty("sessionId").text_or("", 1, kMaxIdLength));
    return read;
  });
  if (!record || call.server() == nullptr) return;
  call.service.router.ask(
      call.address(), wire::SetJoinable{*record}, [call, record = *record](const wire::Reply& reply) {
        if (!reply && reply.error().code == "seats_exceed_capacity") {
          return call.respond(
              failure(409, reply.error(), describe_excess(call.fleet().find(ServerId(call.id)), record.open_seats)));
        }
        if (!reply) return call.answer(reply);
        call.answer(Json{{"serverId", call.id},
                         {"sessionId", Json::or_null(record.session.str())},
                         {"queue", record.queue},
                         {"openSeats", record.open_seats},
                         {"sessionSize", record.session_size},
                         {"allocatable", (*reply)["live"].is_true()},
                         {"expiresAt", call.service.context.now() + record.ttl},
                         {"expiresIn", whole_seconds(record.ttl)}});
      });
}

void get_joinable(const ApiCall& call) {
  const service::Server* server = call.server();
  if (server == nullptr) return;
  const auto describe = [&](const wire::BackfillStatus& one) {
    return Json{{"allocationId", one.id},
                {"sessionId", one.session_alias.empty() ? one.session.str() : one.session_alias},
                {"seats", one.seats},
                {"createdAt", one.started_at},
                {"matchedAt", one.started_at},
                {"expiresAt", one.started_at + wire::kJoinerTimeout},
                {"roster", call.service.tickets.roster_of(call.app, one.id)}};
  };
  call.answer(Json{{"serverId", call.id},
                   {"record", describe_record(*server, call.service.context.now())},
                   {"backfills", Json::array_of(server->status.backfills, describe)}});
}

void withdraw_joinable(const ApiCall& call) {
  const Json withdrawn{{"serverId", call.id}, {"withdrawn", true}};
  if (call.fleet().find(ServerId(call.id)) == nullptr) return call.answer(withdrawn);
  call.service.router.ask(call.address(), wire::SetJoinable{},
                          [call, withdrawn](const wire::Reply& reply) { call.answer(reply ? withdrawn : reply); });
}

}  // namespace fleet::api
