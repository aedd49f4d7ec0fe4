// Seats that are held for players who are on their way.

#include "service/allocation/allocator.h"
#include "service/allocation/answers.h"
#include "service/allocation/external_seats.h"

namespace fleet::service {

namespace {

store::Share share_of(const wire::HoldSeats& request) {
  return request.owner_player_id.empty() ? store::Share::grants : store::Share::extras;
}

Error id_taken() { return {"another hold has that reservationId", "reservation_id_taken"}; }

void make_own(wire::HoldSeats& request, const Principal& principal) {
  request.owner_kind = principal.is_player() ? "player" : "backend";
  request.owner_player_id = principal.as_owner();
  if (principal.is_player()) request.is_quick_join = true;  // Only a backend may seat someone in a private match.
}

}  // namespace

const Server* Allocator::find_server(const PeerAddress& server) {
  const Server* known = context_.fleets[server.app].find(server.server);
  return known != nullptr ? known : context_.externals[server.app].find(server.server);
}

const Server* Allocator::find_open_server(const PeerAddress& server) {
  const Server* known = find_server(server);
  return known != nullptr && known->in_rotation() ? known : nullptr;
}

// One record names all of a player's holds, so two instances cannot each grant the last.
Result<> Allocator::count_for_player(const std::string& player, const Key& key, Transaction& writes) {
  if (player.empty()) return {};
  const Key own = schema::kPlayerHolds.key(key.app, player);
  std::vector<std::string> live = schema::kPlayerHolds.get(context_.store, own).value_or(std::vector<std::string>());
  std::erase_if(live, [&](const std::string& name) {
    const Key earlier = AllocationClaims::key(key.app, name);
    const auto hold = hold_under(earlier);
    const bool is_theirs = hold && hold->owner == player && hold->expires_at > context_.now();
    return earlier == key || (!is_theirs && !claims_.is_open(earlier));
  });
  if (live.size() >= kMaxHoldsOfAPlayer) {
    return Error{cat("a player may have ", kMaxHoldsOfAPlayer, " holds"), "too_many_reservations"};
  }
  live.push_back(key.id);
  schema::kPlayerHolds.put(if_unchanged(context_.store, own, writes), own, live);
  return {};
}

Result<Allocator::Candidate> Allocator::hold_on(const Server& server, wire::HoldSeats request, const Key& key) {
  if (request.id.empty()) request.id = ReservationId(context_.random.uuid());
  if (const wire::HoldStatus* namesake = server.find_hold(request.id.str())) {
    if (!request.owner_player_id.empty() && namesake->owner != request.owner_player_id) return id_taken();
    // An agent of 0.1.0 names no owner, and would answer as if a player's hold were this one.
    if (namesake->owner.empty() && hold_ids_.is_used_by_a_player(key.app, request.id.str())) return id_taken();
  }
  const Time now = context_.now();
  Transaction writes;
  if (const Result<> counted = count_for_player(request.owner_player_id, key, writes); !counted) return counted.error();
  if (server.external) {
    ExternalSeats seats(context_, key.app, server.identity.id);
    const int64_t free = seats.free_of(server.counter(config::kPlayers));
    if (free < request.seats) return Error{cat(free, " seats are free"), "no_seats"};
    seats.add({request.id, request.seats, request.ttl, request.owner_player_id}, now, writes);
  }
  if (server.status.has_player_sessions) {
    const auto players = wire::name_party(request.player_ids.value_or(wire::Values()), request.seats, request.id.str());
    request.player_sessions = wire::make_player_sessions(players, context_.random);
  }
  const Hold hold{.id = request.id,
                  .seats = request.seats,
                  .endpoint = server.endpoint(),
                  .players = request.player_ids,
                  .context = request.context,
                  .created_at = now,
                  .expires_at = now + request.ttl,
                  .owner_kind = request.owner_kind,
                  .owner = request.owner_player_id,
                  .player_sessions = request.player_sessions};
  return Candidate{.claim = {.id = request.id.str(),
                             .server = server.identity.id,
                             .amounts = {{std::string(config::kPlayers), request.seats}},
                             .answer = encode(hold),
                             .replay_for = kReplayWindow,
                             .hold_key = key.id},
                   .request = std::move(request),
                   .writes = std::move(writes),
                   .is_decided = server.external != nullptr};
}

void Allocator::reserve(const Principal& principal, const ServerId& server, wire::HoldSeats request, Caller caller) {
  make_own(request, principal);
  if (request.id.empty()) request.id = ReservationId(context_.random.uuid());
  // Release 0.1.0 stored players' holds under the studio's keys.
  caller.answer = [answer = std::move(caller.answer), owner = request.owner_player_id](const Result<Json>& hold) {
    answer(hold && decode<Hold>(*hold).owner != owner ? id_taken() : hold);
  };
  const Key lookup = hold_ids_.key(principal.app, request.id.str(), request.owner_player_id);
  const Key key = AllocationClaims::key(principal.app, "hold:" + lookup.id);
  const auto choose = [this, server, request, lookup](const PendingCall& call) -> Result<Candidate> {
    const Server* known = find_open_server({call.key.app, server});
    if (known == nullptr) return not_found("a server in rotation with that id was");
    if (context_.store.has(lookup)) return id_taken();  // By a quick-join, which is under another key.
    if (!call.last_refusal) return hold_on(*known, request, call.key);
    const ErrorCode& code = call.last_refusal->code;
    if (code == "no_seats" || code == "allocation_reused" || code == id_taken().code) return *call.last_refusal;
    return code == "draining" ? not_found("a server in rotation with that id was") : agent_silent();
  };
  start({.key = key, .choose = choose, .caller = std::move(caller), .share = share_of(request)});
}

void Allocator::quick_join(const Principal& principal, const std::string& key, wire::HoldSeats request,
                           Selection selection, Caller caller) {
  make_own(request, principal);
  request.is_quick_join = true;
  selection.seats = request.seats;
  selection.is_a_backends = !principal.is_player();
  const std::string space = principal.is_player() ? cat("player-join:", principal.name, " ") : "quick-join:";
  const store::Share share = share_of(request);
  const auto choose = [this, request = std::move(request),
                       selection = std::move(selection)](const PendingCall& call) -> Result<Candidate> {
    const Server* server = pick_for_quick_join({&context_.fleets[call.key.app], &context_.externals[call.key.app]},
                                               selection, call.refused);
    if (server == nullptr) {
      start_server_for(call.key.app, selection);
      return Error{"no server that fits has seats for the whole party", "no_seats"};
    }
    Result<Candidate> candidate = hold_on(*server, request, call.key);
    if (candidate) candidate->claim.is_quick_join = true;
    return candidate;
  };
  start({.key = claim_key(principal.app, space, key), .choose = choose, .caller = std::move(caller), .share = share});
}

// The demand names a pool, and not the caller's filters, so that any number of callers start one server there.
void Allocator::start_server_for(const std::string& app, const Selection& selection) {
  const Offer* offer = pick_offer_for_quick_join(demand_.offers(app), selection);
  if (offer != nullptr) demand_.note_refusal(app, Requirements::for_pool_of(*offer));
}

void Allocator::add_lookup(const std::string& app, const AllocationClaim& claim, Transaction& writes) const {
  schema::kHoldClaims.put(writes, hold_ids_.key(app, claim.id, decode<Hold>(claim.answer).owner), claim.hold_key);
}

std::optional<Hold> Allocator::hold_under(const Key& claim) const {
  const auto confirmed = claims_.confirmed(claim);
  if (!confirmed) return std::nullopt;
  return decode<Hold>(confirmed->answer);
}

std::optional<Hold> Allocator::hold_at(const Key& lookup) const {
  const auto claim = schema::kHoldClaims.get(context_.store, lookup);
  return claim ? hold_under(AllocationClaims::key(lookup.app, *claim)) : std::nullopt;
}

// A hold's record outlives it, so that its key can be replayed.
Result<Hold> Allocator::if_live(const std::string& app, const std::optional<Hold>& hold) {
  if (!hold || hold->expires_at <= context_.now()) return not_found("reservation");
  const Server* server = find_server({app, hold->endpoint.server});
  const wire::HoldStatus* shown = server != nullptr ? server->find_hold(hold->id.str()) : nullptr;
  if (shown == nullptr) return not_found("reservation");
  if (shown->owner == hold->owner) return *hold;
  // Another's has taken its place, unless the agent is of 0.1.0 and names no owner.
  const auto studios = hold_at(hold_ids_.key(app, hold->id.str(), ""));
  const bool is_the_studios = studios && studios->owner.empty() && studios->endpoint.server == hold->endpoint.server;
  if (!shown->owner.empty() || is_the_studios) return not_found("reservation");
  return *hold;
}

Result<Hold> Allocator::find_hold(const Principal& principal, const ReservationId& id) {
  const auto hold = hold_at(hold_ids_.find(principal, id.str()));
  if (hold && !principal.may_reach(hold->owner)) return not_found("reservation");
  return if_live(principal.app, hold);
}

Result<Hold> Allocator::find_hold_on(const std::string& app, const Server& server, const ReservationId& id) {
  const wire::HoldStatus* shown = server.find_hold(id.str());
  if (shown == nullptr) return not_found("reservation");
  return if_live(app, hold_at(hold_ids_.key(app, id.str(), shown->owner)));
}

void Allocator::release(const Principal& principal, const ReservationId& id, const Answered& done) {
  const Key lookup = hold_ids_.find(principal, id.str());
  const auto hold = hold_at(lookup);
  const Json released = encode(ReleasedHold{id});
  if (!hold || !principal.may_reach(hold->owner)) return done(released);
  const PeerAddress server{principal.app, hold->endpoint.server};
  if (!if_live(server.app, hold) || find_server(server)->external) return forget_hold(lookup, *hold, done, released);
  // An agent that is away keeps the seats until the hold runs out, which oversells nothing.
  router_.ask(server, wire::Release{id, hold->owner},
              [=, this](const wire::Reply&) { forget_hold(lookup, *hold, done, released); });
}

void Allocator::forget_hold(const Key& lookup, const Hold& hold, const Answered& done, const Json& released) {
  const auto forget = [=, this](Transaction& writes) -> Result<Json> {
    const auto stored = hold_at(lookup);
    if (!stored || stored->created_at != hold.created_at) return released;  // Its id may have been used again.
    ExternalSeats(context_, lookup.app, hold.endpoint.server).release(hold.id, hold.owner, context_.now(), writes);
    const Key claim = AllocationClaims::key(lookup.app, schema::kHoldClaims.get(context_.store, lookup).value());
    if_unchanged(context_.store, claim, writes).erase(claim).erase(lookup);
    return released;
  };
  store::update(context_.store, lookup, forget, done);
}

}  // namespace fleet::service
