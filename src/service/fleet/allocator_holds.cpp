// Seats that are held for players who are on their way.

#include "service/fleet/allocator.h"
#include "service/fleet/external_seats.h"

namespace fleet::service {

namespace {

Key hold_key(const std::string& app, const std::string& id) { return Attempts::key(app, "hold:" + id); }
Key lookup_key(const std::string& app, const std::string& id) { return {"hold", app, id}; }

store::Share share_of(const wire::HoldSeats& request) {
  return request.owner_player_id.empty() ? store::Share::grants : store::Share::extras;
}

Error id_taken() { return {"that reservationId is someone else's", "reservation_id_taken"}; }

}  // namespace

const Server* Allocator::find_open_server(const Address& server) {
  const Server* known = context_.fleets[server.app].find(server.server);
  if (known == nullptr) known = context_.externals[server.app].find(server.server);
  return known != nullptr && known->in_rotation() ? known : nullptr;
}

const Server* Allocator::host_of(const std::string& app, const std::string& hold) {
  const Server* server = context_.fleets[app].find_grant(hold);
  return server != nullptr ? server : context_.externals[app].find_grant(hold);
}

// One record names all of a player's holds, so two instances cannot each grant the last.
Result<> Allocator::count_for_player(const std::string& player, const Key& key, Transaction& claim) {
  const Key own{"player_holds", key.app, player};
  const Json known = context_.store.get(own);
  Json live = Json::array();
  for (const Json& name : known.items()) {
    const Key earlier = Attempts::key(key.app, name.text());
    const auto hold = attempts_.confirmed(earlier);
    const bool is_theirs = hold && hold->answer["ownerPlayerId"] == player &&
                           hold->answer["expiresAt"].integer() > epoch_ms(context_.now());
    if (earlier != key && (is_theirs || attempts_.is_open(earlier))) live.push(name);
  }
  if (live.items().size() >= kMaxHoldsOfAPlayer) {
    return Error{cat("a player may have ", kMaxHoldsOfAPlayer, " holds"), "too_many_reservations"};
  }
  claim.expect(own, context_.store.revision(own)).put(own, live.push(key.id), kReplayWindow);
  return {};
}

Result<Allocator::Try> Allocator::hold_on(const Server& server, wire::HoldSeats request, const Key& key) {
  if (request.id.empty()) request.id = ReservationId(context_.random.uuid());
  const Time now = context_.now();
  Transaction claim;
  if (const Result<> counted =
          request.owner_player_id.empty() ? Result<>() : count_for_player(request.owner_player_id, key, claim);
      !counted) {
    return counted.error();
  }
  if (server.external) {
    ExternalSeats seats(context_, key.app, server.identity.id);
    const int64_t free = seats.free_of(server.counter(config::kPlayers));
    if (free < request.seats) return Error{cat(free, " seats are free"), "no_seats"};
    seats.add({request.id, request.seats, request.ttl}, now, claim);
  }
  Json answer =
      Json{{"reservationId", request.id}, {"status", "pending"}, {"seats", request.seats}}.merge(server.endpoint());
  answer.merge({{"playerIds", request.player_ids},
                {"context", request.context},
                {"createdAt", now},
                {"expiresAt", now + request.ttl},
                {"ownerKind", request.owner_kind},
                {"ownerPlayerId", Json::or_null(request.owner_player_id)}});
  return Try{.attempt = {.id = request.id.str(),
                         .server = server.identity.id,
                         .claims = {{std::string(config::kPlayers), request.seats}},
                         .answer = std::move(answer),
                         .replay_for = kReplayWindow,
                         .hold_key = key.id},
             .request = std::move(request),
             .claim = std::move(claim),
             .is_decided = server.external != nullptr};
}

void Allocator::reserve(const Address& server, wire::HoldSeats request, Caller caller) {
  if (request.id.empty()) request.id = ReservationId(context_.random.uuid());
  caller.answer = [answer = std::move(caller.answer), owner = request.owner_player_id](const Result<Json>& hold) {
    answer(hold && (*hold)["ownerPlayerId"].text() != owner ? id_taken() : hold);
  };
  const auto choose = [this, server, request](const Call& call) -> Result<Try> {
    const Server* known = find_open_server(server);
    if (known == nullptr) return not_found("a server in rotation with that id was");
    // A quick-join's id is under another key.
    if (!request.owner_player_id.empty() && context_.store.has(lookup_key(server.app, request.id.str()))) {
      return id_taken();
    }
    if (!call.last_refusal) return hold_on(*known, request, call.key);
    const std::string& code = call.last_refusal->code;
    if (code == "no_seats" || code == "allocation_reused") return *call.last_refusal;
    return code == "draining" ? not_found("a server in rotation with that id was") : agent_silent();
  };
  start(hold_key(server.app, request.id.str()), choose, std::move(caller), std::nullopt, share_of(request));
}

void Allocator::quick_join(const std::string& app, const std::string& key, wire::HoldSeats request, Selection selection,
                           Caller caller) {
  selection.seats = request.seats;
  request.is_quick_join = true;
  const std::string space =
      request.owner_player_id.empty() ? "quick-join:" : cat("player-join:", request.owner_player_id, " ");
  const store::Share share = share_of(request);
  const auto choose = [this, request = std::move(request),
                       selection = std::move(selection)](const Call& call) -> Result<Try> {
    const Server* server = pick_for_quick_join({&context_.fleets[call.key.app], &context_.externals[call.key.app]},
                                               selection, call.refused);
    if (server == nullptr) return Error{"no server that fits has seats for the whole party", "no_seats"};
    return hold_on(*server, request, call.key);
  };
  start(Attempts::key(app, space + (key.empty() ? context_.random.uuid() : key)), choose, std::move(caller),
        std::nullopt, share);
}

void Allocator::add_lookup(const std::string& app, const Attempt& hold, Transaction& writes) {
  writes.put(lookup_key(app, hold.id), hold.hold_key, hold.replay_for);
}

Result<Json> Allocator::find_hold(const std::string& app, const ReservationId& id) {
  const auto hold = attempts_.confirmed(Attempts::key(app, context_.store.get(lookup_key(app, id.str())).text()));
  if (!hold || hold->id != id.str() || host_of(app, id.str()) == nullptr) return not_found("reservation");
  return as_of(hold->answer, context_.now());
}

void Allocator::forget_hold(const std::string& app, const ReservationId& id, const Answered& done) {
  const Json answer{{"reservationId", id}, {"released", true}};
  const Key lookup = lookup_key(app, id.str());
  const Key key = Attempts::key(app, context_.store.get(lookup).text());
  const auto hold = attempts_.confirmed(key);
  if (!hold || hold->id != id.str()) return done(answer);
  Transaction writes;
  ExternalSeats seats(context_, app, ServerId(hold->answer["serverId"].text()));
  if (!seats.holds().empty()) seats.release(id, context_.now(), writes);
  writes.expect(key, context_.store.revision(key)).erase(key).erase(lookup);
  context_.store.commit(std::move(writes),
                        [this, app, id, key, revision = context_.store.revision(key), answer, done](Outcome outcome) {
                          if (outcome == Outcome::conflict && context_.store.revision(key) == revision) {
                            return forget_hold(app, id, done);
                          }
                          done(outcome == Outcome::unavailable ? Result<Json>(store_unavailable()) : answer);
                        });
}

void Allocator::release(const std::string& app, const ReservationId& id, const Answered& done) {
  const Server* server = context_.fleets[app].find_grant(id.str());
  if (server == nullptr) return forget_hold(app, id, done);
  // An agent that is away keeps the seats until the hold runs out, which oversells nothing.
  switchboard_.ask({app, server->identity.id}, wire::Release{id},
                   [this, app, id, done](const wire::Reply&) { forget_hold(app, id, done); });
}

}  // namespace fleet::service
