#include "service/players/admission.h"

#include <algorithm>

#include "base/text.h"
#include "service/allocation/owned_ids.h"
#include "service/players/answers.h"

namespace fleet::players {

namespace {

bool is_listed(const std::vector<std::string>& players, const std::string& player) {
  return std::ranges::count(players, player) > 0;
}

}  // namespace

Json verify_for_the_trusted(const service::Hold& hold, const Arrival& arrival) {
  if (arrival.server && hold.endpoint.server.str() != *arrival.server) {
    return encode(SeatVerdict{.reason = "wrong_server"});
  }
  if (arrival.player && hold.players && !is_listed(*hold.players, *arrival.player)) {
    return encode(SeatVerdict{.reason = "not_in_reservation"});
  }
  VerifiedHold answer{.hold = hold};
  if (arrival.server) answer.context = hold.context;
  return encode(answer);
}

void admit(service::Context& context, const std::string& app, const service::Hold& hold, const Arrival& arrival,
           const service::Answered& done) {
  // With its time, since an id may be used again once it is released.
  const std::string id = cat(epoch_ms(hold.created_at), ":", service::OwnedIds::stored_id(hold.id.str(), hold.owner));
  const service::Key key = schema::kAdmittedPlayers.key(app, id);
  const auto decide = [&context, key, hold, arrival](service::Transaction& writes) -> Result<Json> {
    const auto say = [](bool is_valid) { return encode(SeatVerdict{.is_valid = is_valid}); };
    const Millis left = hold.expires_at - context.now();
    const std::string player = arrival.player.value_or("");
    if (player.empty() || hold.endpoint.server.str() != arrival.server || left <= 0ms) return say(false);
    if (hold.players) return say(is_listed(*hold.players, player));

    auto admitted = schema::kAdmittedPlayers.get(context.store, key).value_or(std::vector<std::string>());
    if (admitted.empty() && !hold.owner.empty()) admitted.push_back(hold.owner);
    if (is_listed(admitted, player)) return say(true);
    if (std::ssize(admitted) >= hold.seats) return say(false);
    admitted.push_back(player);
    schema::kAdmittedPlayers.put(writes, key, admitted, left);
    return say(true);
  };
  store::update(context.store, key, decide, done);
}

}  // namespace fleet::players
