#include "match.h"

#include <algorithm>

#include "base/text.h"

namespace example {

Match::Match(const Sidecar& sidecar, const std::string& allocation_id, const Json& context)
    : sidecar_(sidecar),
      session_path_("/v1/sessions/" + fleet::percent_encode(allocation_id)),
      queue_(context["queue"].is_null() ? "default" : context["queue"].text()),
      open_to_all_(context["roster"].is_null()) {
  expect(context["roster"], "the roster");
}

// The matchmaker's entries are objects. A backend of your own may just list ids.
void Match::expect(const Json& roster, const std::string& how) {
  for (const Json& entry : roster.items()) {
    const Json& id = entry.members().empty() ? entry : entry[entry["playerId"].is_null() ? "ticketId" : "playerId"];
    Expected& party = expected_[id.text()];
    party.seats += std::max<int64_t>(entry["partySize"].integer(), 1);
    party.how = how;
  }
}

void Match::expect_backfills() {
  const Json answer = sidecar_.call("GET", "/v1/backfills");
  for (const Json& backfill : answer["backfills"].items()) {
    if (!known_backfills_.insert(backfill["allocationId"].text()).second) continue;
    // Our JSON library keeps a context as text until it is asked to open it.
    if (const auto context = Json::parse(backfill["context"].dump())) expect((*context)["roster"], "a backfill");
  }
}

bool Match::take_held_seat(const std::string& player, const std::string& reservation_id) {
  const Json hold = sidecar_.call("GET", "/pingcore/reservations/" + fleet::percent_encode(reservation_id));
  const bool is_theirs = hold["playerIds"].is_null() || std::ranges::count(hold["playerIds"].items(), Json(player)) > 0;
  if (!is_theirs || hold.is_null() || held_seats_taken_[reservation_id] >= hold["seats"].integer()) return false;
  ++held_seats_taken_[reservation_id];
  return true;
}

std::string Match::admit(const std::string& player, const std::string& reservation_id) {
  expect_backfills();
  std::string how;
  if (const auto party = expected_.find(player); party != expected_.end() && party->second.seats > 0) {
    --party->second.seats;
    how = party->second.how;
  } else if (!reservation_id.empty()) {
    how = take_held_seat(player, reservation_id) ? "a hold" : "";
  } else if (open_to_all_) {
    how = "the open door";
  }
  if (!how.empty()) ++players_;
  return how;
}

void Match::leave() { --players_; }

void Match::report(int64_t capacity) {
  sidecar_.call("PATCH", "/v1beta1/counters/players", {{"count", players_}});
  // Players who are on their way have seats too. Leaving them out would offer those seats twice.
  expect_backfills();
  int64_t open_seats = capacity - players_;
  for (const auto& [id, party] : expected_) open_seats -= party.seats;
  sidecar_.call("POST", session_path_ + "/joinable",
                {{"queue", queue_}, {"openSeats", std::max<int64_t>(open_seats, 0)}});
}

void Match::end() const { sidecar_.call("POST", session_path_ + "/ended"); }

}  // namespace example
