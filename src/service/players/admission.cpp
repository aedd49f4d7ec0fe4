#include "service/players/admission.h"

#include <algorithm>

#include "base/text.h"
#include "service/allocation/owned_ids.h"

namespace fleet::players {

namespace {

bool is_listed(const Json& players, const std::string& player) {
  return std::ranges::count(players.items(), Json(player)) > 0;
}

}  // namespace

Json verify_for_the_trusted(const Json& hold, const Arrival& arrival) {
  if (arrival.server && hold["serverId"] != *arrival.server) {
    return {{"valid", false}, {"reason", "wrong_server"}};
  }
  if (arrival.player && !hold["playerIds"].is_null() && !is_listed(hold["playerIds"], *arrival.player)) {
    return {{"valid", false}, {"reason", "not_in_reservation"}};
  }
  Json answer{{"valid", true}};
  for (const char* key :
       {"reservationId", "serverId", "seats", "playerIds", "expiresAt", "ownerKind", "ownerPlayerId"}) {
    answer.add(key, hold[key]);
  }
  return arrival.server ? answer.add("context", hold["context"]) : answer;
}

void admit(service::Context& context, const std::string& app, const Json& hold, const Arrival& arrival,
           const service::Answered& done) {
  const auto say = [&](bool is_valid) { done(Json{{"valid", is_valid}}); };
  const Millis left = Time(Millis(hold["expiresAt"].integer())) - context.now();
  const std::string player = arrival.player.value_or("");
  if (player.empty() || hold["serverId"] != arrival.server.value_or("") || left <= 0ms) return say(false);
  if (!hold["playerIds"].is_null()) return say(is_listed(hold["playerIds"], player));

  // With its time, since an id may be used again once it is released.
  const std::string id = service::OwnedIds::stored_id(hold["reservationId"].text(), hold["ownerPlayerId"].text());
  const service::Key key{"admitted", app, cat(hold["createdAt"].integer(), ":", id)};
  Json admitted = context.store.get(key).items();
  if (admitted.items().empty() && !hold["ownerPlayerId"].is_null()) admitted.push(hold["ownerPlayerId"]);
  if (is_listed(admitted, player)) return say(true);
  if (std::ssize(admitted.items()) >= hold["seats"].integer()) return say(false);
  context.store.commit(
      service::Transaction().expect(key, context.store.revision(key)).put(key, admitted.push(player), left),
      [&context, app, hold, arrival, done](service::Outcome outcome) {
        outcome == service::Outcome::unavailable ? done(service::store_unavailable())
                                                 : admit(context, app, hold, arrival, done);
      });
}

}  // namespace fleet::players
