// Whoever chooses a silent server gets another within 10 s, while faults go on. That takes two things: the first claim
// ends in time, and the second is not on a server that was silent all along. Trouble of Discovery's own may make the
// answer a 503, but no later. The time that a game takes to load is not counted, so worlds with loads are not timed.

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::test {

namespace {

constexpr Millis kShortestSilentClaim = 5s;
constexpr Millis kLongestSilentClaim = 7500ms;
constexpr Millis kLongestCall = 10s;

}  // namespace

void MatchSimulation::watch_claim(const std::string& key, const store::Record& record) {
  if (games_load_ || !key.starts_with("attempt/")) return;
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
  if (resumed_at_ >= first.since) return;  // The servers of a paused instance have missed the roll call.
  ++totals_.moved;
  for (const auto& container : containers_) {
    if (container->agent->server().setup().identity.id != server) continue;
    const auto wire = container->wire.lock();
    require(!wire || !wire->is_cut() || container->cut_at > first.since,
            key + " went from one silent server to another");
  }
}

// For a key that somebody waits for. An instance that died or was paused before the claim was made is no excuse.
void MatchSimulation::check_wait(const std::string& key) {
  const auto found = claims_.find(key);
  if (found == claims_.end()) return;
  const Claim& claim = found->second;
  if (claim.until != kNever || claim.era != cat(store_.epoch) || !was_discovery_well_since(claim.since)) return;
  require(world_.now() < claim.since + kLongestSilentClaim, key + " still waits for a silent server");
}

// For a call that `instance` takes now. Only its own death or pause is an excuse.
service::Answered MatchSimulation::in_time(const Instance& instance, service::Answered answered) {
  if (games_load_) return answered;
  const auto is_answered = std::make_shared<bool>(false);
  world_.after(kLongestCall, instance.process.guard([this, &instance, is_answered, since = world_.now()] {
    require(*is_answered || instance.process.paused_until() > since, "a call was not answered within 10 s");
  }));
  return [is_answered, answered = std::move(answered)](const Result<Json>& answer) {
    *is_answered = true;
    answered(answer);
  };
}

}  // namespace fleet::test
