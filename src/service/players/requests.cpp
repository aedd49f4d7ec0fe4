#include "service/players/requests.h"

#include "base/text.h"

namespace fleet::players {

namespace {

constexpr int64_t kLargestParty = 8;
constexpr size_t kMaxContextBytes = 1024;
constexpr Seconds kSoonestRelaxation = 10s;

void check_context(const Field& body, const RawJson& context) {
  if (context.text.size() > kMaxContextBytes) {
    body["context"].fail("may have 1024 bytes with a player's token", "context_too_large");
  }
}

}  // namespace

void check_hold(const Field& body, const std::string& player, const wire::HoldSeats& hold) {
  if (hold.seats > kLargestParty) body["seats"].fail("may be 8 at most with a player's token");
  if (hold.player_ids && *hold.player_ids != std::vector{player}) {
    body["playerIds"].fail(
        "may name only the token's own player. Leave it out for a party, whose members then show the reservationId");
  }
  check_context(body, hold.context);
}

matchmaker::Ticket read_ticket(const Field& body, const std::string& player, const TokenSettings& settings) {
  if (const Field id = body.unless_empty("ticketId"); id && !is_word(id.json().text(), "_.:-", 1, kMaxIdLength)) {
    id.fail("must be 1 to 100 of A-Z a-z 0-9 _ . : -", "invalid_ticket_id");
  }
  body["playerId"];  // The token says who it is.
  matchmaker::Ticket ticket = matchmaker::read_ticket_of(player, body);
  if (!ticket.player_ids.empty()) body["playerIds"].fail("is for a backend: a player's token vouches for nobody else");
  if (ticket.party_size > kLargestParty) {
    body["partySize"].fail("may be 8 at most with a player's token", "party_too_large_for_player");
  }
  // Or one player could take a server alone.
  if (ticket.smallest_match() < 2) {
    body[ticket.session_size < 2 ? "sessionSize" : "minSessionSize"].fail("must be at least 2 with a player's token",
                                                                          "session_too_small_for_player");
  }
  if (ticket.party_size >= ticket.smallest_match()) {
    body["partySize"].fail("must leave room for another party", "party_fills_session_for_player");
  }
  check_context(body, ticket.context);
  const Json attributes = wire::to_json(ticket.attributes, ticket.traits);
  for (const auto& [name, value] : attributes.members()) {
    if (!settings.attributes.contains(name)) {
      body["attributes"].fail("may have only what the app's playerTokens.attributes lists", "too_many_attributes");
    }
  }
  if (ticket.min_session_size) ticket.relax_after = std::max(ticket.relax_after, kSoonestRelaxation);
  return ticket;
}

}  // namespace fleet::players
