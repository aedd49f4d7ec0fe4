#include "service/allocation/allocation_claims.h"

#include "base/text.h"
#include "config/config.h"

namespace fleet::service {

namespace {

Key tombstone_key(const std::string& app, const std::string& id) { return {"abandoned", app, id}; }

Json to_record(const AllocationClaim& claim, bool confirmed) {
  Json record{{"confirmed", confirmed}, {"id", claim.id}, {"answer", claim.answer}};
  if (confirmed) return record;
  record.add("server", claim.server).add("claims", claim.amounts).add("replay_ms", claim.replay_for.count());
  if (claim.needs_receipt) record.add("needs_receipt", true);
  return record.add("tickets", claim.tickets).add("hold_key", claim.hold_key).add("private", claim.is_private);
}

AllocationClaim from_record(const Json& record) {
  AllocationClaim claim{.id = record["id"].text(),
                        .server = ServerId(record["server"].text()),
                        .answer = record["answer"],
                        .replay_for = Millis(record["replay_ms"].integer()),
                        .hold_key = record["hold_key"].text(),
                        .is_private = record["private"].is_true(),
                        .needs_receipt = record["needs_receipt"].is_true()};
  for (const auto& [name, amount] : record["claims"].members()) claim.amounts[name] = amount.integer();
  for (const Json& ticket : record["tickets"].items()) claim.tickets.emplace_back(ticket.text());
  return claim;
}

}  // namespace

AllocationClaims::AllocationClaims(Context& context, Instances& instances, AgentGateway& gateway, RequestRouter& router)
    : context_(context), instances_(instances), gateway_(gateway), router_(router), chase_(context.scheduler) {
  context.store.watch("attempt", [this](const Key& key, bool /*by_us*/) { read_record(key); });
  context.store.watch("abandoned", [this](const Key& key, bool /*by_us*/) {
    const Server* server = context_.fleets[key.app].find_match(key.id);
    if (server != nullptr) end_if_abandoned({key.app, server->identity.id}, key.id);
  });
  gateway.on_status([this](const PeerAddress& server, bool in_hello) { settle_from_status(server, in_hello); });
  chase_.every(1s, [this] { chase(); });
}

std::optional<AllocationClaim> AllocationClaims::confirmed(const Key& key) const {
  const Json record = context_.store.get(key, {"answer.context"});
  return record["confirmed"].is_true() ? std::optional(from_record(record)) : std::nullopt;
}

bool AllocationClaims::is_in_doubt(const PeerAddress& server, const AllocationId& id) const {
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    if (open_.at(entry->second).claim.id == id.str()) return true;
  }
  return context_.store.has(tombstone_key(server.app, id.str()));
}

std::optional<Key> AllocationClaims::starting_session(const PeerAddress& server) const {
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    const Open& open = open_.at(entry->second);
    if (open.claim.amounts.contains(config::kSessions) && context_.now() < open.since + kSoon) return entry->second;
  }
  return std::nullopt;
}

bool AllocationClaims::Open::is_shown_by(const Server* server) const {
  if (claim.needs_receipt || server == nullptr) return false;
  if (claim.hold_key.empty()) return server->shows_match(claim.id);
  const wire::HoldStatus* hold = server->find_hold(claim.id);
  return hold != nullptr && hold->owner == claim.answer["ownerPlayerId"].text();
}

bool AllocationClaims::Open::is_wanted() const {
  return !claim.needs_caller() || std::ranges::any_of(waiters, [](const Waiter& one) { return one.is_waiting(); });
}

AllocationClaims::Open* AllocationClaims::find(const Key& key, const std::string& id) {
  const auto found = open_.find(key);
  return found != open_.end() && found->second.claim.id == id ? &found->second : nullptr;
}

void AllocationClaims::open(const Key& key, AllocationClaim claim, int64_t revision, std::string era) {
  by_server_.emplace(PeerAddress{key.app, claim.server}, key);
  context_.fleets[key.app].add_pending(claim.server, claim.id,
                                       {claim.amounts, !claim.hold_key.empty(), claim.is_private});
  open_[key] = {std::move(claim), context_.now(), revision, std::move(era)};
}

void AllocationClaims::close(const Key& key) {
  auto closed = open_.extract(key);
  if (!closed) return;
  const AllocationClaim& claim = closed.mapped().claim;
  by_server_.erase({{key.app, claim.server}, key});
  context_.fleets[key.app].remove_pending(claim.server, claim.id);
  // Later, when the index and every other watcher have seen what else changed with it.
  for (Waiter& waiter : closed.mapped().waiters) {
    context_.scheduler.post([over = std::move(waiter.over), refusal = closed.mapped().refusal] { over(refusal); });
  }
}

void AllocationClaims::read_record(const Key& key) {
  // Most of a large store is these, so they are not parsed.
  if (context_.store.text(key).starts_with(R"({"confirmed":true)")) return close(key);
  const Json record = context_.store.get(key, {"answer.context"});
  if (record.is_null() || record["confirmed"].is_true()) return close(key);
  Open* known = find(key, record["id"].text());
  if (known != nullptr && known->claim.server.str() == record["server"].text()) {
    known->revision = context_.store.revision(key);
    return;
  }
  close(key);
  open(key, from_record(record), context_.store.revision(key), record["era"].text());
}

void AllocationClaims::begin(const Key& key, AllocationClaim claim, wire::Request request, Transaction writes) {
  const std::string& era = context_.store.era();
  writes.expect(key, context_.store.revision(key)).put(key, to_record(claim, false).add("era", era));
  context_.store.commit(std::move(writes), [this, key, id = claim.id, request = std::move(request)](Outcome outcome) {
    const Open* mine = find(key, id);
    if (mine == nullptr) return;
    if (outcome == Outcome::committed) {
      return mine->is_wanted() ? send(key, mine->claim, request) : refused(key, id, caller_gone());
    }
    if (mine->revision == 0) close(key);
  });
  open(key, std::move(claim), 0, era);
}

void AllocationClaims::grant(const Key& key, const AllocationClaim& claim, Transaction decision,
                             store::Store::Done done) {
  settling_(key.app, claim, true, decision);
  decision.expect(key, context_.store.revision(key)).put(key, to_record(claim, true), claim.replay_for);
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
  if (open != nullptr && open->claim.needs_receipt) open->claim.answer.merge(receipt);
  granted(key, id);
}

void AllocationClaims::granted(const Key& key, const std::string& id) {
  Open* open = find(key, id);
  if (open == nullptr) return;
  open->granted_at = std::min(open->granted_at, context_.now());
  if (open->is_wanted()) return settle(key, id, Verdict::confirm);
  if (is_inherited(*open)) return settle(key, id, Verdict::confirm);
  if (context_.now() >= open->granted_at + kAbandonAfter && instances_.leads(key.app))
    settle(key, id, Verdict::abandon);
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
  if (open == nullptr || open->revision == 0 || std::exchange(open->settling, true)) return;
  const AllocationClaim& claim = open->claim;

  Transaction writes;
  if (verdict == Verdict::confirm && !settling_(key.app, claim, true, writes)) {
    verdict = Verdict::abandon;
    writes = {};
  }
  if (verdict == Verdict::confirm) {
    writes.put(key, to_record(claim, true), claim.replay_for);
  } else {
    settling_(key.app, claim, false, writes);
    writes.erase(key);
  }
  if (is_inherited(*open)) {
    // The lost write may as well have been a tombstone, which an instance could yet put back.
    if (verdict == Verdict::confirm) writes.erase(tombstone_key(key.app, id), kTombstoneLifetime);
  } else if (verdict == Verdict::abandon && claim.hold_key.empty()) {
    // A stray hold needs no tombstone: it runs out by itself, and its caller may want the id again.
    writes.put(tombstone_key(key.app, id), claim.server, kTombstoneLifetime);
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
    } else if (in_hello && open.claim.needs_receipt) {
      probe(entry->second, open);
    } else if (in_hello) {
      // A later status may have been written before our request arrived. A hello comes after its socket has gone.
      settle(entry->second, id, Verdict::abandon);
    }
  }
  for (const wire::SessionStatus& session : known->status.sessions) end_if_abandoned(server, session.id.str());
  for (const wire::BackfillStatus& backfill : known->status.backfills) end_if_abandoned(server, backfill.id.str());
}

void AllocationClaims::end_if_abandoned(const PeerAddress& server, const std::string& id) {
  if (!context_.store.has(tombstone_key(server.app, id)) || !gateway_.holds(server)) return;
  context_.note(
      {Level::warn, cat("ending ", id, " at ", server.app, "/", server.server, ", of which nobody was told")});
  router_.ask(server, wire::EndSession{AllocationId(id)}, nullptr);
}

// Sees to claims that nobody has settled, because a frame, an instance or the store went away.
void AllocationClaims::chase() {
  if (!context_.store.available()) return;
  for (auto& [key, open] : open_) {
    const Millis age = context_.now() - open.since;
    const PeerAddress server{key.app, open.claim.server};
    const Server* known = context_.fleets[key.app].find(server.server);
    if (open.granted_at != kNever || open.is_shown_by(known)) {
      granted(key, open.claim.id);
    } else if (open.refusal) {
      settle(key, open.claim.id, Verdict::refused);
    } else if (age >= (is_inherited(open) ? kAbandonInheritedAfter : kAbandonAfter) && instances_.leads(key.app)) {
      settle(key, open.claim.id, Verdict::abandon);
    } else if (age >= kTimeout && (gateway_.holds(server) || (open.claim.needs_receipt && open.is_wanted()))) {
      probe(key, open);
    }
  }
}

// Requests are answered in order, so by the reply to GetStatus a status would have shown the grant.
void AllocationClaims::probe(const Key& key, Open& open) {
  if (std::exchange(open.probing, true)) return;
  const AllocationClaim& claim = open.claim;
  const auto question =
      claim.needs_receipt ? wire::Request(wire::GetReceipt{AllocationId(claim.id)}) : wire::GetStatus{};
  router_.ask({key.app, claim.server}, question, [this, key, id = claim.id](const wire::Reply& reply) {
    Open* still = find(key, id);
    if (still == nullptr) return;
    still->probing = false;
    if (reply && still->claim.needs_receipt) return replied(key, id, *reply);
    const bool is_absent = reply || reply.error().code == "unknown_allocation";
    if (is_absent && still->granted_at == kNever) settle(key, id, Verdict::abandon);
  });
}

}  // namespace fleet::service
