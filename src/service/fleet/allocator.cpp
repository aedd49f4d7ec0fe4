#include "service/fleet/allocator.h"

#include "base/text.h"
#include "config/config.h"
#include "service/fleet/shortage.h"

namespace fleet::service {

namespace {

Key hold_key(const std::string& app, const std::string& id) { return Attempts::key(app, "hold:" + id); }

Json as_of(Json answer, Time now) {
  if (const Json& expires_at = answer["expiresAt"]; !expires_at.is_null()) {
    answer.add("expiresIn", std::max<int64_t>(whole_seconds(Millis(expires_at.integer()) - now.time_since_epoch()), 0));
  }
  return answer;
}

}  // namespace

void Allocator::start(Key key, std::function<Result<Try>(const Call&)> choose, Caller caller,
                      std::optional<Wait> wait) {
  advance(std::make_shared<Call>(Call{std::move(key), std::move(choose), std::move(caller),
                                      context_.now() + Attempts::kPatience, std::move(wait)}));
}

// Nothing is claimed while it waits, so the key is as free as if the call had not come yet.
void Allocator::await_server(const std::shared_ptr<Call>& call) {
  const auto can_go_on = [this, call, since = context_.now()] {
    if (context_.now() >= since + Demand::kRecheck) call->refused.clear();
    return !call->caller.is_waiting() || attempts_.is_open(call->key) || context_.store.has(call->key) ||
           context_.fleets[call->key.app].pick(call->wait->claims, call->wait->filters, call->refused) != nullptr;
  };
  const Task resume = [this, call] {
    call->deadline = context_.now() + Attempts::kPatience;
    call->tries = 0;
    advance(call);
  };
  const Result<> added =
      demand_.add_waiter(call->key.app, {call->key.id, call->wait->filters, call->wait->until, can_go_on, resume});
  if (!added) call->caller.answer(added.error());
}

void Allocator::advance(const std::shared_ptr<Call>& call) {
  if (const auto granted = attempts_.confirmed(call->key)) {
    return call->caller.answer(as_of(granted->answer, context_.now()).add("replayed", granted->id != call->last_id));
  }
  if (!context_.store.available()) return call->caller.answer(store_unavailable());
  if (context_.now() >= call->deadline || ++call->tries > kMaxTries) return call->caller.answer(agent_silent());

  ServerId asked;
  if (!attempts_.is_open(call->key)) {
    if (!call->caller.is_waiting()) return call->caller.answer(caller_gone());
    if (const Result<> room = context_.store.room_for(call->key.app, store::Share::grants); !room) {
      return call->caller.answer(room.error());
    }
    auto next = call->choose(*call);
    if (!next) {
      return call->wait && context_.now() < call->wait->until ? await_server(call) : call->caller.answer(next.error());
    }
    if (next->wait_for) {
      const Time until = std::min(call->deadline, context_.now() + Attempts::kSoon);
      return attempts_.await(
          *next->wait_for, until, [this, call](const auto&) { advance(call); }, [] { return false; });
    }
    asked = next->attempt.server;
    call->last_id = next->attempt.id;
    attempts_.begin(call->key, std::move(next->attempt), std::move(next->request));
  }
  const auto over = [this, call, asked](const std::optional<Error>& refusal) {
    if (refusal && !asked.empty()) {
      call->refused.insert(asked);
      call->last_refusal = refusal;
    }
    advance(call);
  };
  attempts_.await(call->key, call->deadline, over, call->caller.is_waiting);
}

void Allocator::allocate(const std::string& app, const std::string& key, wire::Allocate request,
                         matchmaker::Filters filters, Caller caller, Millis may_wait) {
  auto wait = may_wait > 0ms ? std::optional(Wait{context_.now() + may_wait, request.claims, filters}) : std::nullopt;
  const auto choose = [this, request = std::move(request),
                       filters = std::move(filters)](const Call& call) -> Result<Try> {
    const Index& fleet = context_.fleets[call.key.app];
    const Server* server = fleet.pick(request.claims, filters, call.refused);
    if (server == nullptr) return Error{explain_shortage(fleet, request.claims, filters), "no_capacity"};
    if (filters.version.empty()) {
      server = context_.canaries.steer(call.key.app, server, [&](const Index::Test& test) {
        return fleet.pick(request.claims, filters, call.refused, test);
      });
    }
    const AllocationId id(context_.random.uuid());
    const Json answer = Json{{"allocationId", id}, {"status", "confirmed"}}.merge(server->endpoint());
    return Try{{.id = id.str(),
                .server = server->identity.id,
                .claims = request.claims,
                .answer = answer,
                .replay_for = kReplayWindow,
                .is_private = request.is_private},
               wire::Allocate{id, request.claims, request.context, request.is_private}};
  };
  start(Attempts::key(app, "allocation:" + (key.empty() ? context_.random.uuid() : key)), choose, std::move(caller),
        std::move(wait));
}

Allocator::Try Allocator::hold_on(const Server& server, wire::HoldSeats request, const Key& key) {
  if (request.id.empty()) request.id = ReservationId(context_.random.uuid());
  const Time now = context_.now();
  Json answer =
      Json{{"reservationId", request.id}, {"status", "pending"}, {"seats", request.seats}}.merge(server.endpoint());
  answer.merge({{"playerIds", request.player_ids},
                {"context", request.context},
                {"createdAt", now},
                {"expiresAt", now + request.ttl},
                {"ownerKind", request.owner_kind},
                {"ownerPlayerId", nullptr}});
  return {{.id = request.id.str(),
           .server = server.identity.id,
           .claims = {{std::string(config::kPlayers), request.seats}},
           .answer = std::move(answer),
           .replay_for = kReplayWindow,
           .hold_key = key.id},
          std::move(request)};
}

void Allocator::reserve(const Address& server, wire::HoldSeats request, Caller caller) {
  if (request.id.empty()) request.id = ReservationId(context_.random.uuid());
  const auto choose = [this, server, request](const Call& call) -> Result<Try> {
    const Server* known = context_.fleets[server.app].find(server.server);
    if (known == nullptr || !known->in_rotation()) return not_found("a server in rotation with that id was");
    if (!call.last_refusal) return hold_on(*known, request, call.key);
    const std::string& code = call.last_refusal->code;
    if (code == "no_seats" || code == "allocation_reused") return *call.last_refusal;
    return code == "draining" ? not_found("a server in rotation with that id was") : agent_silent();
  };
  start(hold_key(server.app, request.id.str()), choose, std::move(caller));
}

void Allocator::quick_join(const std::string& app, const std::string& key, wire::HoldSeats request, Selection selection,
                           Caller caller) {
  selection.seats = request.seats;
  request.is_quick_join = true;
  const auto choose = [this, request = std::move(request),
                       selection = std::move(selection)](const Call& call) -> Result<Try> {
    const Server* server = pick_for_quick_join(context_.fleets[call.key.app], selection, call.refused);
    if (server == nullptr) return Error{"no server that fits has seats for the whole party", "no_seats"};
    return hold_on(*server, request, call.key);
  };
  start(Attempts::key(app, "quick-join:" + (key.empty() ? context_.random.uuid() : key)), choose, std::move(caller));
}

void Allocator::add_lookup(const std::string& app, const Attempt& hold, Transaction& writes) {
  writes.put({"hold", app, hold.id}, hold.hold_key, hold.replay_for);
}

Result<Json> Allocator::find_hold(const std::string& app, const ReservationId& id) {
  const auto hold = attempts_.confirmed(Attempts::key(app, context_.store.get({"hold", app, id.str()}).text()));
  if (!hold || hold->id != id.str() || context_.fleets[app].find_grant(id.str()) == nullptr) {
    return not_found("reservation");
  }
  return as_of(hold->answer, context_.now());
}

void Allocator::release(const std::string& app, const ReservationId& id, const Answered& done) {
  const Json answer{{"reservationId", id}, {"released", true}};
  const auto forget = [this, app, id, answer, done](const wire::Reply& /*reply*/) {
    // An agent that is away keeps the seats until the hold runs out, which oversells nothing.
    const Key lookup{"hold", app, id.str()};
    const Key key = Attempts::key(app, context_.store.get(lookup).text());
    const auto hold = attempts_.confirmed(key);
    if (!hold || hold->id != id.str()) return done(answer);
    context_.store.commit(Transaction().expect(key, context_.store.revision(key)).erase(key).erase(lookup),
                          [answer, done](Outcome outcome) {
                            done(outcome == Outcome::unavailable ? Result<Json>(store_unavailable()) : answer);
                          });
  };
  const Server* server = context_.fleets[app].find_grant(id.str());
  if (server == nullptr) return forget({});
  switchboard_.ask({app, server->identity.id}, wire::Release{id}, forget);
}

}  // namespace fleet::service
