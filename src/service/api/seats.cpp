// Getting players in: holds, joinable sessions and tickets.

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "service/api/handlers.h"
#include "service/api/selection.h"

namespace fleet::api {

namespace {

wire::HoldSeats read_hold(const Field& body) {
  wire::HoldSeats hold{.context = body["context"].context(wire::kMaxPostedContextBytes),
                       .ttl = Seconds(body["ttlSeconds"].integer_or(60, 5, 300))};
  hold.seats = body["seats"].integer_or(1, 1, wire::kMaxHoldSeats);
  if (const Field ids = body["playerIds"]) {
    hold.player_ids = ids.texts(wire::kMaxHoldSeats, wire::kMaxPlayerIdLength);
    if (std::ssize(*hold.player_ids) != hold.seats) {
      ids.fail(cat("must name one player for each of the ", hold.seats, " seats"));
    }
  }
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

void reserve(const Call& call) {
  auto hold = call.read([](const Field& body) {
    wire::HoldSeats read = read_hold(body);
    read.id = read_reservation_id(body["reservationId"]);
    return read;
  });
  if (!hold) return;
  service::Caller caller = call.caller();
  caller.answer = [call](const Result<Json>& outcome) {
    if (outcome || outcome.error().code != "no_seats") return call.answer(outcome);
    const service::Server* server = call.fleet().find(ServerId(call.id));
    call.respond(
        failure(409, outcome.error(), {{"available", server != nullptr ? server->free(config::kPlayers) : 0}}));
  };
  call.service.allocator.reserve(call.address(), std::move(*hold), std::move(caller));
}

void quick_join(const Call& call) {
  std::string key;
  service::Selection selection;
  auto hold = call.read([&](const Field& body) {
    key = body["idempotencyKey"].text_or("", 1, kMaxIdLength);
    selection = read_selection(body);
    return read_hold(body);
  });
  if (!hold) return;
  call.check_locations(selection.latency);
  call.service.allocator.quick_join(call.app, key, std::move(*hold), std::move(selection), call.caller());
}

void get_reservation(const Call& call) {
  call.answer(call.service.allocator.find_hold(call.app, ReservationId(call.id)));
}

void delete_reservation(const Call& call) {
  call.service.allocator.release(call.app, ReservationId(call.id), call.answerer());
}

void publish_joinable(const Call& call) {
  const auto record = call.read([](const Field& body) {
    wire::Joinable read = wire::read_joinable_body(body);
    read.session = AllocationId(body["sessionId"].text_or("", 1, kMaxIdLength));
    return read;
  });
  const service::Server* server = record ? call.server() : nullptr;
  if (!record || server == nullptr) return;
  wire::Joinable sent = *record;
  // An agent that takes no other id than its own means its newest session by none.
  if (!server->can.session_aliases && !server->shows(sent.session.str())) sent.session = {};

  call.service.switchboard.ask(
      call.address(), wire::SetJoinable{sent}, [call, record = *record](const wire::Reply& reply) {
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

void get_joinable(const Call& call) {
  const service::Server* server = call.server();
  if (server == nullptr) return;
  const auto describe = [&](const wire::BackfillStatus& one) {
    return Json{{"allocationId", one.id},
                {"sessionId", one.session_alias.empty() ? one.session.str() : one.session_alias},
                {"seats", one.seats},
                {"createdAt", one.started_at},
                {"matchedAt", one.started_at},
                {"expiresAt", one.started_at + wire::kJoinerPatience},
                {"roster", call.service.tickets.roster_of(call.app, one.id)}};
  };
  call.answer(Json{{"serverId", call.id},
                   {"record", describe_record(*server, call.service.context.now())},
                   {"backfills", Json::array_of(server->status.backfills, describe)}});
}

void withdraw_joinable(const Call& call) {
  const Json withdrawn{{"serverId", call.id}, {"withdrawn", true}};
  if (call.fleet().find(ServerId(call.id)) == nullptr) return call.answer(withdrawn);
  call.service.switchboard.ask(call.address(), wire::SetJoinable{},
                               [call, withdrawn](const wire::Reply& reply) { call.answer(reply ? withdrawn : reply); });
}

void create_ticket(const Call& call) {
  auto ticket = call.read(matchmaker::read_ticket);
  if (!ticket) return;
  if (call.exchange->client_left()) return call.answer(service::caller_gone());
  call.check_locations(ticket->latency, ticket->filters.meta);
  const Warnings kept_with_ticket = std::exchange(call.warnings, {});
  call.service.tickets.create(call.app, std::move(*ticket), kept_with_ticket, call.answerer());
}

void get_ticket(const Call& call) {
  const std::string given = call.parameter("waitMs");
  const Millis wait(given.empty() ? 0 : parse_integer(given).value_or(-1));
  if (wait < 0ms || wait > service::Tickets::kLongestWait)
    return call.refuse_input({"waitMs must be a whole number from 0 to 60000"});
  const TicketId id(call.id);
  const Result<Json> ticket = call.service.tickets.find(call.app, id);
  if (wait == 0ms || !ticket || (*ticket)["status"] != "queued") return call.answer(ticket);
  if (!call.service.tickets.await_change(call.app, id, wait,
                                         [call, id] { call.answer(call.service.tickets.find(call.app, id)); })) {
    call.answer(Error{"too many calls wait for tickets at this instance", "rate_limited"});
  }
}

void cancel_ticket(const Call& call) { call.service.tickets.cancel(call.app, TicketId(call.id), call.answerer()); }

}  // namespace fleet::api
