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

void restrict_hold(const Field& body, const std::string& player, wire::HoldSeats& hold) {
  if (hold.seats > kLargestParty) body["seats"].fail("may be 8 at most with a player's token");
  check_context(body, hold.context);
  hold.owner_kind = "player";
  hold.owner_player_id = player;
  hold.is_quick_join = true;  // Only a backend may seat someone in a private match.
}

void restrict_ticket(const Field& body, const std::string& player, const TokenSettings& settings,
                     matchmaker::Ticket& ticket) {
  if (body["playerIds"]) body["playerIds"].fail("is for a backend: a player's token vouches for nobody else");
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
  for (const auto& [name, value] : body["attributes"].json().members()) {
    if (!settings.attributes.contains(name)) {
      body["attributes"].fail("may have only what the app's playerTokens.attributes lists", "too_many_attributes");
    }
  }
  if (ticket.min_session_size) ticket.relax_after = std::max(ticket.relax_after, kSoonestRelaxation);
  ticket.owner = player;
}

}  // namespace fleet::players
