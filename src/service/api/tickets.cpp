// The matchmaker's tickets, from backends and from players.

#include "base/text.h"
#include "service/api/handlers.h"
#include "service/players/requests.h"
#include "service/tickets/answers.h"

namespace fleet::api {

namespace {

Shape ticket_request_shape() {
  using namespace shape;
  const Shape by_number =
      object({{"maxDifference", number(), required}, {"widenPerSecond", number()}, {"maxWiden", number()}});
  const Shape by_text = object({{"match", choice(matchmaker::TextRule::kKinds), required}}).closed();
  return object(
      {{"sessionSize", integer(1, wire::kMaxSessionSize), required},
       {"ticketId", text(kMaxIdLength).about("Replays")},
       {"queue", queue()},
       {"partySize", integer(1).with("default", 1)},
       {"filters", filters()},
       {"context", context()},
       {"playerId", text(wire::kMaxPlayerIdLength).about("Ignored with a player's token, which says who it is")},
       {"minSessionSize", integer(1)},
       {"relaxAfterSeconds", integer(0, 299)},
       {"attributes", attributes()},
       {"rules", map_of(either({by_number, by_text}))},
       {"latency", latency()},
       {"maxLatencyMs", number()},
       {"joinInProgress", boolean()},
       {"private", is_private()},
       {"playerIds", list_of(text()).about("Each player of the party")},
       {"teams", integer(2)},
       {"balanceBy", text().about("An attribute that is a number")}});
}

matchmaker::Ticket read_posted_ticket(const ApiCall& call, const Field& body) {
  if (call.principal.is_player()) {
    return players::read_ticket(body, call.principal.name, call.discovery.apps().players.at(call.app).tokens);
  }
  matchmaker::Ticket ticket = matchmaker::read_ticket(body);
  if (std::ranges::any_of(ticket.id.str(), [](unsigned char byte) { return byte < ' '; })) {
    body["ticketId"].fail("must have no control characters", "invalid_ticket_id");
  }
  return ticket;
}

// It answers with the refusal itself.
bool has_room_for(const ApiCall& call, const matchmaker::Ticket& ticket) {
  const size_t most = call.discovery.apps().players.at(call.app).tokens.max_tickets;
  if (!call.principal.is_player() || call.service.tickets.queue(call.app).from_players() < most ||
      call.service.tickets.find(call.principal, ticket.id)) {
    return true;
  }
  call.answer(Error{cat(most, " players' tickets are queued already"), "rate_limited"});
  return false;
}

void create_ticket(const ApiCall& call) {
  auto ticket = call.read([&](const Field& body) { return read_posted_ticket(call, body); });
  if (!ticket || !has_room_for(call, *ticket) || !may_make_grant(call)) return;
  if (call.exchange->client_left()) return call.answer(service::caller_gone());
  call.check_locations(ticket->latency, ticket->filters.meta);
  const Warnings kept_with_ticket = std::exchange(call.warnings, {});
  call.service.tickets.create(call.principal, std::move(*ticket), kept_with_ticket, answerer_with_limits(call));
}

void get_ticket(const ApiCall& call) {
  const std::string given = call.parameter("waitMs");
  const Millis wait(given.empty() ? 0 : parse_integer(given).value_or(-1));
  if (wait < 0ms || wait > service::Tickets::kLongestWait) {
    return call.refuse_input({"waitMs must be a whole number from 0 to 60000"});
  }
  service::Tickets& tickets = call.service.tickets;
  const TicketId id(call.id);
  const Result<Json> ticket = tickets.find(call.principal, id);
  if (wait == 0ms || !ticket || (*ticket)["status"] != "queued") return call.answer(ticket);
  const Task answer = [call, id] { call.answer(call.service.tickets.find(call.principal, id)); };
  const bool may_wait = !call.principal.is_player() || tickets.has_room_to_spare();
  if (!may_wait || !tickets.await_change(call.principal, id, wait, answer)) {
    call.answer(Error{"too many calls wait for tickets at this instance", "rate_limited"});
  }
}

void cancel_ticket(const ApiCall& call) {
  call.service.tickets.cancel(call.principal, TicketId(call.id), call.answerer());
}

}  // namespace

void add_ticket_routes(RouteTable& table) {
  table.add("createTicket", "POST", "tickets", may::kAllocateOrPlay, create_ticket)
      .does("Queue a party for the matchmaker")
      .takes(Body::foreign, ticket_request_shape())
      .answers<service::TicketAnswer>()
      .refuses(400,
               "Names the field. Reasons: party_too_large, relaxation_incomplete, min_session_too_large, "
               "min_session_below_party, relax_after_too_long, rule_without_attribute, too_many_attributes, "
               "too_many_latency_entries, max_latency_without_map, no_location_within_ceiling, context_too_large");
  table.add("getTicket", "GET", "tickets/{ticketId}", may::kAllocateOrPlay, get_ticket)
      .does("Read a ticket")
      .query("waitMs", shape::integer(0, service::Tickets::kLongestWait.count()),
             "Answer when it is matched or gone, or after this long")
      .answers<service::TicketAnswer>()
      .refuses(404, "Unknown, cancelled or expired");
  table.add("cancelTicket", "DELETE", "tickets/{ticketId}", may::kAllocateOrPlay, cancel_ticket)
      .does("Cancel a ticket")
      .takes(Body::foreign)
      .answers<service::CancelledTicket>()
      .refuses(409, "already_matched; or being_placed, while a server loads its match");
}

}  // namespace fleet::api
