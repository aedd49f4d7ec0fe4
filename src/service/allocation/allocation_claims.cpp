#include "service/allocation/allocation_claims.h"

#include <cassert>

#include "base/text.h"
#include "config/config.h"
#include "service/allocation/hold.h"

namespace fleet::service {

AllocationClaims::AllocationClaims(Context& context, Instances& instances, AgentGateway& gateway, RequestRouter& router,
                                   RollCall& roll_call)
    : context_(context), instances_(instances), gateway_(gateway), router_(router), roll_call_(roll_call) {
  schema::kClaims.watch(context.store, [this](const Key& key) { read_record(key); });
  schema::kTombstones.watch(context.store, [this](const Key& key) {
    if (const auto server = schema::kTombstones.get(context_.store, key)) end_abandoned({key.app, *server});
  });
  gateway.on_status([this](const PeerAddress& server, bool in_hello) { settle_from_status(server, in_hello); });
  // Its caller may wait at another instance than the one that has the agent's socket.
  schema::kServers.watch(context.store, [this](const Key& key) { follow_loads({key.app, ServerId(key.id)}); });
  chase_.every(kLookPeriod, [this] { chase(); });
}

std::optional<AllocationClaim> AllocationClaims::confirmed(const Key& key) const {
  auto claim = schema::kClaims.get(context_.store, key);
  if (claim && !claim->is_confirmed) claim.reset();
  return claim;
}

bool AllocationClaims::is_in_doubt(const PeerAddress& server, const AllocationId& id) const {
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    if (open_.at(entry->second).claim.id == id.str()) return true;
  }
  return context_.store.has(schema::kTombstones.key(server.app, id.str()));
}

std::optional<Key> AllocationClaims::starting_session(const PeerAddress& server) const {
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    const Open& open = open_.at(entry->second);
    const bool is_soon = !open.is_loading && context_.now() < open.since + kSoon;
    if (open.claim.amounts.contains(config::kSessions) && is_soon) return entry->second;
  }
  return std::nullopt;
}

bool AllocationClaims::Open::is_shown_by(const Server* server) const {
  if (claim.needs_receipt || server == nullptr) return false;
  if (claim.hold_key.empty()) return server->shows_match(claim.id) && !server->is_loading(claim.id);
  const wire::HoldStatus* hold = server->find_hold(claim.id);
  return hold != nullptr && hold->owner == decode<Hold>(claim.answer).owner;
}

bool AllocationClaims::Open::has_waiter() const {
  return std::ranges::any_of(waiters, [](const Waiter& one) { return one.is_waiting(); });
}

AllocationClaims::Open* AllocationClaims::find(const Key& key, const std::string& id) {
  const auto found = open_.find(key);
  return found != open_.end() && found->second.claim.id == id ? &found->second : nullptr;
}

void AllocationClaims::open(const Key& key, AllocationClaim claim, int64_t revision) {
  by_server_.emplace(PeerAddress{key.app, claim.server}, key);
  context_.fleets[key.app].add_pending(claim.server, claim.id,
                                       {claim.amounts, !claim.hold_key.empty(), claim.is_private});
  open_[key] = {.claim = std::move(claim), .since = context_.now(), .revision = revision};
  assert(by_server_.size() == open_.size());
}

void AllocationClaims::close(const Key& key) {
  auto closed = open_.extract(key);
  if (!closed) return;
  const AllocationClaim& claim = closed.mapped().claim;
  by_server_.erase({{key.app, claim.server}, key});
  assert(by_server_.size() == open_.size());
  context_.fleets[key.app].remove_pending(claim.server, claim.id);
  std::optional<Error> refusal = closed.mapped().refusal;
  if (closed.mapped().is_loading && !context_.store.has(key)) {
    refusal = Error{cat("the game of ", claim.server, " did not load the match: see its log"), "not_loaded"};
  }
  if (closed.mapped().is_given_up && !context_.store.has(key)) refusal = lost();
  // Later, when the index and every other watcher have seen what else changed with it.
  for (Waiter& waiter : closed.mapped().waiters) {
    context_.scheduler.post([over = std::move(waiter.over), refusal] { over(refusal); });
  }
}

void AllocationClaims::read_record(const Key& key) {
  // Most of a large store is these, so they are not parsed.
  if (context_.store.text(key).starts_with(R"({"confirmed":true)")) return close(key);
  auto claim = schema::kClaims.get(context_.store, key);
  if (!claim || claim->is_confirmed) return close(key);
  Open* known = find(key, claim->id);
  if (known != nullptr && known->claim.server == claim->server) {
    known->revision = context_.store.revision(key);
    return;
  }
  close(key);
  open(key, std::move(*claim), context_.store.revision(key));
}

void AllocationClaims::add_confirmation(const Key& key, const AllocationClaim& claim, Transaction& writes) {
  schema::kClaims.put(writes, key, {.id = claim.id, .answer = claim.answer, .is_confirmed = true}, claim.replay_for);
}

void AllocationClaims::begin(const Key& key, AllocationClaim claim, wire::Request request, Transaction writes) {
  claim.era = context_.store.era();
  schema::kClaims.put(if_unchanged(context_.store, key, writes), key, claim, store::kForever);
  context_.store.commit(std::move(writes), [this, key, id = claim.id, request = std::move(request)](Outcome outcome) {
    const Open* mine = find(key, id);
    if (mine == nullptr) return;
    if (outcome == Outcome::committed && !mine->is_wanted()) return refused(key, id, caller_gone());
    if (outcome == Outcome::committed) return send(key, mine->claim, request);
    if (mine->revision == 0) close(key);
  });
  open(key, std::move(claim), 0);
}

void AllocationClaims::grant(const Key& key, const AllocationClaim& claim, Transaction decision,
                             store::Store::Done done) {
  settling_(key.app, claim, true, decision);
  add_confirmation(key, claim, if_unchanged(context_.store, key, decision));
  context_.store.commit(std::move(decision), std::move(done));
}

size_t AllocationClaims::open_matches(const std::string& app) const {
  return std::ranges::count_if(
      open_, [&](const auto& entry) { return entry.first.app == app && entry.second.claim.hold_key.empty(); });
}

void AllocationClaims::send(const Key& key, const AllocationClaim& claim, const wire::Request& request) {
  router_.ask({key.app, claim.server}, request, [this, key, id = claim.id](const wire::Reply& reply) {
    if (reply) return replied(key, id, *reply);
    if (reply.error().code == "lost") return;  // Silence is no refusal.
    refused(key, id, reply.error());
  });
}

void AllocationClaims::replied(const Key& key, const std::string& id, const Json& receipt) {
  Open* open = find(key, id);
  if (open == nullptr) return;
  if (receipt[wire::kLoading].is_true()) {
    open->looks = 0;
    return note_loading(*open);
  }
  if (open->claim.needs_receipt) open->claim.answer.merge(receipt);
  granted(key, id);
}

void AllocationClaims::granted(const Key& key, const std::string& id) {
  Open* open = find(key, id);
  if (open == nullptr) return;
  open->granted_at = std::min(open->granted_at, context_.now());
  open->is_loading = false;
  if (open->is_wanted()) return settle(key, id, Verdict::confirm);
  if (is_inherited(*open)) return settle(key, id, Verdict::confirm);
  if (context_.now() >= open->granted_at + kAbandonAfter && instances_.leads(key.app)) {
    settle(key, id, Verdict::abandon);
  }
}

void AllocationClaims::refused(const Key& key, const std::string& id, const Error& refusal) {
  if (Open* open = find(key, id)) open->refusal = refusal;
  settle(key, id, Verdict::refused);
}

void AllocationClaims::await(const Key& key, Time deadline, Over over, std::function<bool()> is_waiting) {
  Open& open = open_.at(key);
  std::list<Waiter>& waiters = open.waiters;
  const auto waiter = waiters.emplace(waiters.end(), context_.scheduler);
  waiter->over = std::move(over);
  waiter->is_waiting = std::move(is_waiting);
  waiter->deadline.at(deadline, [&waiters, waiter] {
    const Over late = std::move(waiter->over);
    waiters.erase(waiter);
    late(std::nullopt);
  });
  if (open.granted_at != kNever) granted(key, open.claim.id);
}

void AllocationClaims::settle(const Key& key, const std::string& id, Verdict verdict) {
  Open* open = find(key, id);
  if (open == nullptr || open->revision == 0 || open->settling) return;
  open->settling = true;
  const AllocationClaim& claim = open->claim;

  Transaction writes;
  if (verdict == Verdict::confirm && !settling_(key.app, claim, true, writes)) {
    verdict = Verdict::abandon;
    writes = {};
  }
  if (verdict == Verdict::confirm) {
    add_confirmation(key, claim, writes);
  } else {
    settling_(key.app, claim, false, writes);
    writes.erase(key);
  }
  if (is_inherited(*open)) {
    // The lost write may as well have been a tombstone, which an instance could yet put back.
    if (verdict == Verdict::confirm) writes.erase(schema::kTombstones.key(key.app, id), schema::kTombstones.lifetime);
  } else if (verdict == Verdict::abandon && (claim.hold_key.empty() || claim.is_quick_join)) {
    // Any other stray hold is left to run out, since its caller may want the id again.
    schema::kTombstones.put(writes, schema::kTombstones.key(key.app, id), claim.server);
    context_.note({Level::warn, cat("giving up on ", id, " at ", key.app, "/", claim.server)});
  }
  writes.expect(key, open->revision);
  context_.store.commit(std::move(writes), [this, key, id](Outcome) {
    if (Open* still = find(key, id)) still->settling = false;
  });
}

void AllocationClaims::settle_from_status(const PeerAddress& server, bool in_hello) {
  const Server* known = context_.fleets[server.app].find(server.server);
  if (known == nullptr) return;
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    Open& open = open_.at(entry->second);
    const std::string& id = open.claim.id;
    if (open.is_shown_by(known)) {
      granted(entry->second, id);
    } else if (known->is_loading(id) || (open.is_loading && !in_hello)) {
      follow_load(entry->second, open, known);
    } else if (in_hello && open.claim.needs_receipt) {
      probe(entry->second, open);
    } else if (in_hello) {
      // A later status may have been written before our request arrived. A hello comes after its socket has gone.
      settle(entry->second, id, Verdict::abandon);
    }
  }
  end_abandoned(server);
}

void AllocationClaims::note_loading(Open& open) {
  open.is_loading = true;
  open.since = context_.now();
  if (!is_stopping_ || !open.claim.needs_caller()) return;
  for (Waiter& waiter : std::exchange(open.waiters, {})) {
    context_.scheduler.post([over = std::move(waiter.over)] {
      over(Error{"this instance is stopping while the match loads; ask again with the same key", "shutting_down"});
    });
  }
}

void AllocationClaims::stop_waiting_for_loads() {
  is_stopping_ = true;
  for (auto& [key, open] : open_) {
    if (open.is_loading) note_loading(open);
  }
}

// Our index may be behind the agent's reply, so the end of a load is for the agent to tell.
void AllocationClaims::follow_load(const Key& key, Open& open, const Server* server) {
  if (server == nullptr || !server->connected() || open.granted_at != kNever) return;
  if (server->is_loading(open.claim.id)) return note_loading(open);
  if (open.is_loading && is_ours_to_ask(key, open)) probe(key, open);
}

void AllocationClaims::follow_loads(const PeerAddress& server) {
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    if (!gateway_.holds(server)) {
      follow_load(entry->second, open_.at(entry->second), context_.fleets[server.app].find(server.server));
    }
  }
}

void AllocationClaims::end_abandoned(const PeerAddress& server) {
  const Server* known = context_.fleets[server.app].find(server.server);
  if (known == nullptr || !known->connected() || !gateway_.holds(server)) return;
  const auto is_abandoned = [&](const auto& grant) {
    return context_.store.has(schema::kTombstones.key(server.app, grant.id.str()));
  };
  const auto end = [&](const auto& grant, const wire::Request& request) {
    context_.note(
        {Level::warn, cat("ending ", grant.id, " at ", server.app, "/", server.server, ", of which nobody was told")});
    router_.ask(server, request, nullptr);
  };
  for (const wire::SessionStatus& session : known->status.sessions) {
    if (is_abandoned(session)) end(session, wire::EndSession{session.id});
  }
  for (const wire::BackfillStatus& backfill : known->status.backfills) {
    if (is_abandoned(backfill)) end(backfill, wire::EndSession{backfill.id});
  }
  for (const wire::HoldStatus& hold : known->status.holds) {
    if (is_abandoned(hold)) end(hold, wire::Release{hold.id, hold.owner});
  }
}

// Sees to claims that nobody has settled, because a frame, an instance or the store went away.
void AllocationClaims::chase() {
  if (!context_.store.available()) return;
  for (auto& [key, open] : open_) {
    const Server* known = context_.fleets[key.app].find(open.claim.server);
    follow_load(key, open, known);
    const Millis age = context_.now() - open.since;
    if (open.granted_at != kNever || open.is_shown_by(known)) {
      granted(key, open.claim.id);
    } else if (open.refusal) {
      settle(key, open.claim.id, Verdict::refused);
    } else if (age >= (is_inherited(open) ? kAbandonInheritedAfter : kAbandonAfter) && instances_.leads(key.app)) {
      settle(key, open.claim.id, Verdict::abandon);
    } else if (open.revision != 0) {
      chase_unanswered(key, open);
    }
  }
}

// Tickets wait at whichever instance leads, though another may have claimed them.
bool AllocationClaims::is_awaited(const Key& key, const Open& open) const {
  return open.has_waiter() || (!open.claim.tickets.empty() && instances_.leads(key.app));
}

bool AllocationClaims::is_ours_to_ask(const Key& key, const Open& open) const {
  return gateway_.holds({key.app, open.claim.server}) ||
         ((open.claim.needs_receipt || open.is_loading) && is_awaited(key, open));
}

void AllocationClaims::chase_unanswered(const Key& key, Open& open) {
  const PeerAddress server{key.app, open.claim.server};
  if (open.is_loading && !is_ours_to_ask(key, open)) return;
  const bool may_have_been_told = is_inherited(open);
  ++open.looks;
  // Also if nobody waits here yet: a caller may come back, or the lead pass to us, when it is too late to ask.
  if (open.looks == kLooksToSuspect) roll_call_.call_around(server);
  if (open.looks >= kLooksToGiveUp && is_awaited(key, open) && !may_have_been_told) {
    open.is_given_up = true;
    settle(key, open.claim.id, Verdict::abandon);
  } else if ((open.looks >= kLooksToProbe || open.is_loading) && is_ours_to_ask(key, open)) {
    probe(key, open);
  }
}

// Requests are answered in order, so by the reply to GetStatus a status would have shown the grant.
void AllocationClaims::probe(const Key& key, Open& open) {
  if (open.probing) return;
  open.probing = true;
  const AllocationClaim& claim = open.claim;
  const auto question =
      claim.needs_receipt ? wire::Request(wire::GetReceipt{AllocationId(claim.id)}) : wire::GetStatus{};
  router_.ask({key.app, claim.server}, question, [this, key, id = claim.id](const wire::Reply& reply) {
    if (Open* still = find(key, id)) probed(key, *still, reply);
  });
}

void AllocationClaims::probed(const Key& key, Open& open, const wire::Reply& reply) {
  const std::string id = open.claim.id;
  open.probing = false;
  if (reply && open.claim.needs_receipt) return replied(key, id, *reply);
  if (reply && open.claim.hold_key.empty()) {
    const Json& session = (*reply)["status"]["sessions"].find("allocation_id", id);
    if (!session.is_null()) return replied(key, id, session);
  }
  const bool is_absent = reply || reply.error().code == "unknown_allocation";
  if (is_absent && open.granted_at == kNever) settle(key, id, Verdict::abandon);
}

}  // namespace fleet::service
