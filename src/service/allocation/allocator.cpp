#include "service/allocation/allocator.h"

#include "service/allocation/answers.h"
#include "service/allocation/shortage.h"

namespace fleet::service {

Json as_of(Json answer, Time now) {
  if (const Json& expires_at = answer["expiresAt"]; !expires_at.is_null()) {
    answer.add("expiresIn", std::max<int64_t>(whole_seconds(Millis(expires_at.integer()) - now.time_since_epoch()), 0));
  }
  return answer;
}

Key Allocator::claim_key(const std::string& app, const std::string& space, const std::string& key) {
  return AllocationClaims::key(app, space + (key.empty() ? context_.random.uuid() : key));
}

void Allocator::restart(const std::shared_ptr<PendingCall>& call) {
  call->deadline = context_.now() + AllocationClaims::kTimeout;
  call->tries = 0;
  advance(call);
}

// While a call may wait, it leaves a canary that has had its share alone.
ServerIndex::Test Allocator::worth_taking_for(const PendingCall& call) const {
  if (!call.wait || context_.now() >= call.wait->until) return nullptr;
  return [this, &call](const Server& server) {
    return !context_.canaries.holds_back(call.key.app, server, call.wait->filters);
  };
}

// Nothing is claimed while it waits, so the key is as free as if the call had not come yet.
void Allocator::await_server(const std::shared_ptr<PendingCall>& call) {
  const auto can_go_on = [this, call, since = context_.now()] {
    if (context_.now() >= since + Demand::kRecheck) call->refused.clear();
    return !call->caller.is_waiting() || claims_.is_open(call->key) || context_.store.has(call->key) ||
           context_.fleets[call->key.app].pick(call->wait->claims, call->wait->filters, call->refused,
                                               worth_taking_for(*call)) != nullptr;
  };
  const Task resume = [this, call] { restart(call); };
  const Result<> added =
      demand_.add_waiter(call->key.app, {call->key.id, {call->wait->filters}, call->wait->until, can_go_on, resume});
  if (!added) call->caller.answer(added.error());
}

void Allocator::advance(const std::shared_ptr<PendingCall>& call) {
  if (const auto granted = claims_.confirmed(call->key)) {
    return call->caller.answer(as_of(granted->answer, context_.now()).add("replayed", granted->id != call->last_id));
  }
  if (!context_.store.available()) return call->caller.answer(store::unavailable());
  if (context_.now() >= call->deadline || ++call->tries > kMaxTries) return call->caller.answer(agent_silent());

  if (!claims_.is_open(call->key)) {
    call->asked = {};
    if (!call->caller.is_waiting()) return call->caller.answer(caller_gone());
    if (const Result<> room = context_.store.room_for(call->key.app, call->share); !room) {
      return call->caller.answer(room.error());
    }
    auto next = call->choose(*call);
    if (!next && call->wait && context_.now() < call->wait->until) return await_server(call);
    if (!next && call->failed_loads > 0 && call->last_refusal->code == "not_loaded") {
      return call->caller.answer(Error{call->last_refusal->message + "; no other server is ready", next.error().code});
    }
    if (!next) return call->caller.answer(next.error());
    if (next->wait_for) {
      const Time until = std::min(call->deadline, context_.now() + AllocationClaims::kSoon);
      return claims_.await(*next->wait_for, until, [this, call](const auto&) { advance(call); }, [] { return false; });
    }
    call->asked = next->claim.server;
    call->last_id = next->claim.id;
    if (next->is_decided) {
      return claims_.grant(call->key, next->claim, std::move(next->writes), [this, call](Outcome) { advance(call); });
    }
    claims_.begin(call->key, std::move(next->claim), std::move(next->request), std::move(next->writes));
  }
  const auto over = std::bind_front(&Allocator::hear_verdict, this, call);
  claims_.await(call->key, call->deadline, over, call->caller.is_waiting);
}

// The time that a game takes to load is not the call's own.
void Allocator::hear_verdict(const std::shared_ptr<PendingCall>& call, const std::optional<Error>& refusal) {
  const bool was_not_loaded = refusal && refusal->code == "not_loaded";
  // Its claim stands, so it is this instance that stops. An agent that stops refuses with the same code.
  if (refusal && refusal->code == "shutting_down" && claims_.is_loading(call->key)) {
    return call->caller.answer(*refusal);
  }
  if (refusal && !call->asked.empty()) call->refused.insert(call->asked);
  if (refusal && (!call->asked.empty() || was_not_loaded)) call->last_refusal = refusal;
  if (was_not_loaded && ++call->failed_loads == kMaxFailedLoads) {
    return call->caller.answer(Error{cat(kMaxFailedLoads, " servers have failed; ", refusal->message), refusal->code});
  }
  const bool still_loads = claims_.is_loading(call->key) && call->caller.is_waiting();
  if (was_not_loaded || still_loads) {
    restart(call);
  } else {
    advance(call);
  }
}

void Allocator::allocate(const std::string& app, const std::string& key, wire::Allocate request,
                         matchmaker::Filters filters, Caller caller, Millis may_wait) {
  auto wait = may_wait > 0ms ? std::optional(Wait{context_.now() + may_wait, request.claims, filters}) : std::nullopt;
  const auto choose = [this, request = std::move(request),
                       filters = std::move(filters)](const PendingCall& call) -> Result<Candidate> {
    const ServerIndex& fleet = context_.fleets[call.key.app];
    const Server* server = fleet.pick(request.claims, filters, call.refused, worth_taking_for(call));
    if (server == nullptr) {
      return Error{explain_shortage(fleet, request.claims, filters, demand_.offers(call.key.app)), "no_capacity"};
    }
    if (filters.version.empty()) {
      server = context_.canaries.steer(call.key.app, server, [&](const ServerIndex::Test& test) {
        return fleet.pick(request.claims, filters, call.refused, test);
      });
    }
    const AllocationId id(context_.random.uuid());
    wire::PlayerSessions player_sessions;
    if (server->status.has_player_sessions) {
      player_sessions = wire::make_player_sessions(wire::players_in(request.context), context_.random);
    }
    const Json answer =
        encode(Allocation{.id = id, .endpoint = server->endpoint(), .player_sessions = player_sessions});
    return Candidate{
        {.id = id.str(),
         .server = server->identity.id,
         .amounts = request.claims,
         .answer = answer,
         .replay_for = kReplayWindow,
         .is_private = request.is_private},
        wire::Allocate{id, request.claims, request.context, request.is_private, std::move(player_sessions)}};
  };
  start({.key = claim_key(app, "allocation:", key),
         .choose = choose,
         .caller = std::move(caller),
         .wait = std::move(wait)});
}

}  // namespace fleet::service
