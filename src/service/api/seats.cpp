// Getting players in: holds, joinable sessions and tickets.

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "service/api/handlers.h"
#include "service/api/selection.h"
#include "service/players/requests.h"

namespace fleet::api {

namespace {

wire::HoldSeats read_hold(const Field& body, const std::string& player) {
  wire::HoldSeats hold{.context = body["context"].context(wire::kMaxPostedContextBytes),
                       .ttl = Seconds(body["ttlSeconds"].integer_or(60, 5, 300))};
  hold.seats = body["seats"].integer_or(1, 1, wire::kMaxHoldSeats);
  if (const Field ids = body["playerIds"]) {
    hold.player_ids = ids.texts(wire::kMaxHoldSeats, wire::kMaxPlayerIdLength);
    if (std::ssize(*hold.player_ids) != hold.seats) {
      ids.fail(cat("must name one player for each of the ", hold.seats, " seats"));
    }
  }
  if (!player.empty()) players::restrict_hold(body, player, hold);
  return hold;
}

// For all its players together, since anyone can be many players.
bool may_make(const Call& call) {
  return call.player.empty() || call.spend("new holds and tickets from this app's players", 100, 1000);
}

// To a player, another's record is as good as none.
Result<Json> if_theirs(const Call& call, const Result<Json>& record, std::string_view kind) {
  return record && !call.player.empty() && (*record)["ownerPlayerId"] != call.player ? service::not_found(kind)
                                                                                     : record;
}

// A refusal for having too many says how many.
service::Answered answerer_with_limits(const Call& call) {
  return [call](const Result<Json>& outcome) {
    const std::string code = outcome ? "" : outcome.error().code;
    if (code != "too_many_reservations" && code != "too_many_tickets") return call.answer(outcome);
    const size_t limit = code == "too_many_tickets" ? 1 : service::Allocator::kMaxHoldsOfAPlayer;
    call.respond(failure(409, outcome.error(), {{"limit", limit}, {"active", limit}}));
  };
}

std::optional<matchmaker::Ticket> read_players_ticket(const Call& call) {
  const players::TokenSettings& settings = call.apps.players.at(call.app).tokens;
  Call own = call;
  if (own.body.as<Json::Object>() != nullptr) own.body.set("playerId", call.player);
  auto ticket = own.read([&](const Field& body) {
    if (const Field id = body["ticketId"]; id && !is_word(id.json().text(), "_.:-", 1, kMaxIdLength)) {
      id.fail("must be 1 to 100 of A-Z a-z 0-9 _ . : -", "invalid_ticket_id");
    }
    matchmaker::Ticket read = matchmaker::read_ticket(body);
    players::restrict_ticket(body, call.player, settings, read);
    return read;
  });
  call.warnings = own.warnings;
  if (!ticket || call.service.tickets.find(call.app, ticket->id) ||
      call.service.tickets.queue(call.app).from_players() < settings.max_tickets) {
    return ticket;
  }
  call.answer(Error{cat(settings.max_tickets, " players' tickets are queued already"), "rate_limited"});
  return std::nullopt;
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
  auto hold = call.read([&](const Field& body) {
    wire::HoldSeats read = read_hold(body, call.player);
    read.id = read_reservation_id(body["reservationId"]);
    return read;
  });
  if (!hold || !may_make(call)) return;
  service::Caller caller = call.caller();
  caller.answer = [call](const Result<Json>& outcome) {
    if (outcome || outcome.error().code != "no_seats") return answerer_with_limits(call)(outcome);
    const service::Server* server = call.service.allocator.find_open_server(call.address());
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
    return read_hold(body, call.player);
  });
  if (!hold || !may_make(call)) return;
  call.check_locations(selection.latency);
  call.service.allocator.quick_join(call.app, key, std::move(*hold), std::move(selection),
                                    {answerer_with_limits(call), call.caller().is_waiting});
}

void get_reservation(const Call& call) {
  call.answer(if_theirs(call, call.service.allocator.find_hold(call.app, ReservationId(call.id)), "reservation"));
}

void delete_reservation(const Call& call) {
  if (!call.player.empty() &&
      !if_theirs(call, call.service.allocator.find_hold(call.app, ReservationId(call.id)), "")) {
    return call.answer(Json{{"reservationId", call.id}, {"released", true}});
  }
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
  auto ticket = call.player.empty() ? call.read(matchmaker::read_ticket) : read_players_ticket(call);
  if (!ticket || !may_make(call)) return;
  if (call.exchange->client_left()) return call.answer(service::caller_gone());
  call.check_locations(ticket->latency, ticket->filters.meta);
  const Warnings kept_with_ticket = std::exchange(call.warnings, {});
  call.service.tickets.create(call.app, std::move(*ticket), kept_with_ticket, answerer_with_limits(call));
}

void get_ticket(const Call& call) {
  const std::string given = call.parameter("waitMs");
  const Millis wait(given.empty() ? 0 : parse_integer(given).value_or(-1));
  if (wait < 0ms || wait > service::Tickets::kLongestWait) {
    return call.refuse_input({"waitMs must be a whole number from 0 to 60000"});
  }
  const TicketId id(call.id);
  const auto find = [call, id] { return if_theirs(call, call.service.tickets.find(call.app, id), "ticket"); };
  const Result<Json> ticket = find();
  if (wait == 0ms || !ticket || (*ticket)["status"] != "queued") return call.answer(ticket);
  const bool may_wait = call.player.empty() || call.service.tickets.has_room_to_spare();
  if (!may_wait || !call.service.tickets.await_change(call.app, id, wait, [call, find] { call.answer(find()); })) {
    call.answer(Error{"too many calls wait for tickets at this instance", "rate_limited"});
  }
}

void cancel_ticket(const Call& call) {
  call.service.tickets.cancel(call.app, TicketId(call.id), call.answerer(), call.player);
}

}  // namespace fleet::api
