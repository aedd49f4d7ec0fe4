// Seats that are held for players who are on their way.

#include "service/allocation/allocator.h"
#include "service/allocation/external_seats.h"

namespace fleet::service {

namespace {

store::Share share_of(const wire::HoldSeats& request) {
  return request.owner_player_id.empty() ? store::Share::grants : store::Share::extras;
}

Error id_taken() { return {"another hold has that reservationId", "reservation_id_taken"}; }

const std::string& owner_of(const AllocationClaim& hold) { return hold.answer["ownerPlayerId"].text(); }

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
  const Key own{"player_holds", key.app, player};
  const Json known = context_.store.get(own);
  Json live = Json::array();
  for (const Json& name : known.items()) {
    const Key earlier = AllocationClaims::key(key.app, name.text());
    const auto hold = claims_.confirmed(earlier);
    const bool is_theirs = hold && hold->answer["ownerPlayerId"] == player &&
                           hold->answer["expiresAt"].integer() > epoch_ms(context_.now());
    if (earlier != key && (is_theirs || claims_.is_open(earlier))) live.push(name);
  }
  if (live.items().size() >= kMaxHoldsOfAPlayer) {
    return Error{cat("a player may have ", kMaxHoldsOfAPlayer, " holds"), "too_many_reservations"};
  }
  writes.expect(own, context_.store.revision(own)).put(own, live.push(key.id), kReplayWindow);
  return {};
}

Result<Allocator::Candidate> Allocator::hold_on(const Server& server, wire::HoldSeats request, const Key& key) {
  if (request.id.empty()) request.id = ReservationId(context_.random.uuid());
  const wire::HoldStatus* namesake = server.find_hold(request.id.str());
  if (namesake != nullptr && !request.owner_player_id.empty() && namesake->owner != request.owner_player_id) {
    return id_taken();
  }
  // An agent of 0.1.0 names no owner, and would answer as if a player's hold were this one.
  if (namesake != nullptr && namesake->owner.empty() && hold_ids_.is_used_by_a_player(key.app, request.id.str())) {
    return id_taken();
  }
  const Time now = context_.now();
  Transaction writes;
  if (const Result<> counted =
          request.owner_player_id.empty() ? Result<>() : count_for_player(request.owner_player_id, key, writes);
      !counted) {
    return counted.error();
  }
  if (server.external) {
    ExternalSeats seats(context_, key.app, server.identity.id);
    const int64_t free = seats.free_of(server.counter(config::kPlayers));
    if (free < request.seats) return Error{cat(free, " seats are free"), "no_seats"};
    seats.add({request.id, request.seats, request.ttl, request.owner_player_id}, now, writes);
  }
  Json answer =
      Json{{"reservationId", request.id}, {"status", "pending"}, {"seats", request.seats}}.merge(server.endpoint());
  answer.merge({{"playerIds", request.player_ids},
                {"context", request.context},
                {"createdAt", now},
                {"expiresAt", now + request.ttl},
                {"ownerKind", request.owner_kind},
                {"ownerPlayerId", Json::or_null(request.owner_player_id)}});
  return Candidate{.claim = {.id = request.id.str(),
                             .server = server.identity.id,
                             .amounts = {{std::string(config::kPlayers), request.seats}},
                             .answer = std::move(answer),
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
    answer(hold && (*hold)["ownerPlayerId"].text() != owner ? id_taken() : hold);
  };
  const Key lookup = hold_ids_.key(principal.app, request.id.str(), request.owner_player_id);
  const auto choose = [this, server, request, lookup](const PendingCall& call) -> Result<Candidate> {
    const Server* known = find_open_server({call.key.app, server});
    if (known == nullptr) return not_found("a server in rotation with that id was");
    if (context_.store.has(lookup)) return id_taken();  // By a quick-join, which is under another key.
    if (!call.last_refusal) return hold_on(*known, request, call.key);
    const std::string& code = call.last_refusal->code;
    if (code == "no_seats" || code == "allocation_reused" || code == id_taken().code) return *call.last_refusal;
    return code == "draining" ? not_found("a server in rotation with that id was") : agent_silent();
  };
  start(AllocationClaims::key(principal.app, "hold:" + lookup.id), choose, std::move(caller), std::nullopt,
        share_of(request));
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
    if (server == nullptr) return Error{"no server that fits has seats for the whole party", "no_seats"};
    return hold_on(*server, request, call.key);
  };
  start(AllocationClaims::key(principal.app, space + (key.empty() ? context_.random.uuid() : key)), choose,
        std::move(caller), std::nullopt, share);
}

void Allocator::add_lookup(const std::string& app, const AllocationClaim& hold, Transaction& writes) const {
  writes.put(hold_ids_.key(app, hold.id, owner_of(hold)), hold.hold_key, hold.replay_for);
}

std::optional<AllocationClaim> Allocator::hold_at(const Key& lookup) const {
  if (!context_.store.has(lookup)) return std::nullopt;
  return claims_.confirmed(AllocationClaims::key(lookup.app, context_.store.get(lookup).text()));
}

// A hold's record outlives it, so that its key can be replayed.
Result<Json> Allocator::describe_if_live(const std::string& app, const std::optional<AllocationClaim>& hold) {
  if (!hold || hold->answer["expiresAt"].integer() <= epoch_ms(context_.now())) return not_found("reservation");
  const Server* server = find_server({app, ServerId(hold->answer["serverId"].text())});
  const wire::HoldStatus* shown = server != nullptr ? server->find_hold(hold->id) : nullptr;
  if (shown == nullptr) return not_found("reservation");
  if (shown->owner != owner_of(*hold)) {
    // Another's has taken its place, unless the agent is of 0.1.0 and names no owner.
    const auto studios = hold_at(hold_ids_.key(app, hold->id, ""));
    const bool is_the_studios = studios && studios->answer["serverId"] == hold->answer["serverId"];
    if (!shown->owner.empty() || is_the_studios) return not_found("reservation");
  }
  return as_of(hold->answer, context_.now());
}

Result<Json> Allocator::find_hold(const Principal& principal, const ReservationId& id) {
  const auto hold = hold_at(hold_ids_.find(principal, id.str()));
  if (hold && !principal.may_reach(owner_of(*hold))) return not_found("reservation");
  return describe_if_live(principal.app, hold);
}

Result<Json> Allocator::find_hold_on(const std::string& app, const Server& server, const ReservationId& id) {
  const wire::HoldStatus* shown = server.find_hold(id.str());
  if (shown == nullptr) return not_found("reservation");
  return describe_if_live(app, hold_at(hold_ids_.key(app, id.str(), shown->owner)));
}

void Allocator::release(const Principal& principal, const ReservationId& id, const Answered& done) {
  const Key lookup = hold_ids_.find(principal, id.str());
  const auto hold = hold_at(lookup);
  const Task released = [done, id] { done(Json{{"reservationId", id}, {"released", true}}); };
  if (!hold || !principal.may_reach(owner_of(*hold))) return released();
  const PeerAddress server{principal.app, ServerId(hold->answer["serverId"].text())};
  if (!describe_if_live(server.app, hold) || find_server(server)->external) return forget_hold(lookup, released, done);
  // An agent that is away keeps the seats until the hold runs out, which oversells nothing.
  router_.ask(server, wire::Release{id, owner_of(*hold)},
              [this, lookup, released, done](const wire::Reply&) { forget_hold(lookup, released, done); });
}

void Allocator::forget_hold(const Key& lookup, Task forgotten, const Answered& failed) {
  const auto hold = hold_at(lookup);
  if (!hold) return forgotten();
  const Key key = AllocationClaims::key(lookup.app, context_.store.get(lookup).text());
  const int64_t revision = context_.store.revision(key);
  Transaction writes;
  ExternalSeats(context_, lookup.app, ServerId(hold->answer["serverId"].text()))
      .release(ReservationId(hold->id), owner_of(*hold), context_.now(), writes);
  writes.expect(key, revision).erase(key).erase(lookup);
  context_.store.commit(std::move(writes), [=, this, forgotten = std::move(forgotten)](Outcome outcome) {
    if (outcome == Outcome::unavailable) return failed(store_unavailable());
    // With the same revision, it was the server's other holds that had changed.
    if (outcome == Outcome::conflict && context_.store.revision(key) == revision) {
      return forget_hold(lookup, forgotten, failed);
    }
    forgotten();
  });
}

}  // namespace fleet::service
