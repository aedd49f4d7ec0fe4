// Whoever chooses a silent server gets another within 10 s, while faults go on. That takes two things: the first claim
// ends in time, and the second is not on a server that was silent all along.

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::test {

namespace {

constexpr Millis kShortestSilentClaim = 5s;
constexpr Millis kLongestSilentClaim = 7500ms;

}  // namespace

void MatchSimulation::watch_claim(const std::string& key, const store::Record& record) {
  if (!key.starts_with("attempt/")) return;
  const auto claim = decode<service::AllocationClaim>(record.value.empty() ? Json() : *Json::parse(record.value));
  if (record.value.empty() || claim.is_confirmed) {
    claims_[key].until = world_.now();
    return;
  }
  check_second_choice(key, claim.server);
  claims_[key] = {claim.era, world_.now()};
  // Tickets wait with no call that could time out.
  if (!claim.tickets.empty()) world_.after(kLongestSilentClaim, [this, key] { check_wait(key); });
}

void MatchSimulation::check_second_choice(const std::string& key, const ServerId& server) {
  const auto found = claims_.find(key);
  if (found == claims_.end()) return;
  const Claim& first = found->second;
  const bool follows_silence = first.until >= first.since + kShortestSilentClaim && first.until >= world_.now() - 1s &&
                               first.until <= first.since + kLongestSilentClaim;
  if (!follows_silence || !was_discovery_well_since(first.since)) return;
  ++totals_.moved;
  for (const auto& container : containers_) {
    if (container->agent->server().setup().identity.id != server) continue;
    const auto wire = container->wire.lock();
    require(!wire || !wire->is_cut() || container->cut_at > first.since,
            key + " went from one silent server to another");
  }
}

// For a key that somebody has been waiting for. An instance that died before the claim was made is no excuse.
void MatchSimulation::check_wait(const std::string& key) {
  const auto found = claims_.find(key);
  if (found == claims_.end()) return;
  const Claim& claim = found->second;
  if (claim.until != kNever || claim.era != cat(store_.epoch) || !was_discovery_well_since(claim.since)) return;
  require(world_.now() < claim.since + kLongestSilentClaim, key + " still waits for a silent server");
}

}  // namespace fleet::test
