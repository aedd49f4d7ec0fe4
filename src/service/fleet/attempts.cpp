#include "service/fleet/attempts.h"

#include "base/text.h"
#include "config/config.h"

namespace fleet::service {

namespace {

Key mark_key(const std::string& app, const std::string& id) { return {"abandoned", app, id}; }

Json to_record(const Attempt& attempt, bool confirmed) {
  Json record{{"confirmed", confirmed}, {"id", attempt.id}, {"answer", attempt.answer}};
  if (confirmed) return record;
  record.add("server", attempt.server).add("claims", attempt.claims).add("replay_ms", attempt.replay_for.count());
  if (attempt.needs_receipt) record.add("needs_receipt", true);
  return record.add("tickets", attempt.tickets).add("hold_key", attempt.hold_key).add("private", attempt.is_private);
}

Attempt from_record(const Json& record) {
  Attempt attempt{.id = record["id"].text(),
                  .server = ServerId(record["server"].text()),
                  .answer = record["answer"],
                  .replay_for = Millis(record["replay_ms"].integer()),
                  .hold_key = record["hold_key"].text(),
                  .is_private = record["private"].is_true(),
                  .needs_receipt = record["needs_receipt"].is_true()};
  for (const auto& [name, amount] : record["claims"].members()) attempt.claims[name] = amount.integer();
  for (const Json& ticket : record["tickets"].items()) attempt.tickets.emplace_back(ticket.text());
  return attempt;
}

}  // namespace

Attempts::Attempts(Context& context, Cluster& cluster, Gateway& gateway, Switchboard& switchboard)
    : context_(context), cluster_(cluster), gateway_(gateway), switchboard_(switchboard), chase_(context.scheduler) {
  context.store.watch("attempt", [this](const Key& key, bool /*by_us*/) { read_record(key); });
  context.store.watch("abandoned", [this](const Key& key, bool /*by_us*/) {
    const Server* server = context_.fleets[key.app].find_match(key.id);
    if (server != nullptr) end_if_marked({key.app, server->identity.id}, key.id);
  });
  gateway.on_status([this](const Address& server, bool in_hello) { settle_from_status(server, in_hello); });
  chase_.every(1s, [this] { chase(); });
}

std::optional<Attempt> Attempts::confirmed(const Key& key) const {
  const Json record = context_.store.get(key, {"answer.context"});
  return record["confirmed"].is_true() ? std::optional(from_record(record)) : std::nullopt;
}

bool Attempts::is_in_doubt(const Address& server, const AllocationId& id) const {
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    if (open_.at(entry->second).attempt.id == id.str()) return true;
  }
  return context_.store.has(mark_key(server.app, id.str()));
}

std::optional<Key> Attempts::starting_session(const Address& server) const {
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    const Open& open = open_.at(entry->second);
    if (open.attempt.claims.contains(config::kSessions) && context_.now() < open.since + kSoon) return entry->second;
  }
  return std::nullopt;
}

bool Attempts::Open::is_shown_by(const Server* server) const {
  if (attempt.needs_receipt || server == nullptr) return false;
  if (attempt.hold_key.empty()) return server->shows_match(attempt.id);
  const wire::HoldStatus* hold = server->find_hold(attempt.id);
  return hold != nullptr && hold->owner == attempt.answer["ownerPlayerId"].text();
}

bool Attempts::Open::is_wanted() const {
  return !attempt.needs_caller() || std::ranges::any_of(waiters, [](const Waiter& one) { return one.is_waiting(); });
}

Attempts::Open* Attempts::find(const Key& key, const std::string& id) {
  const auto found = open_.find(key);
  return found != open_.end() && found->second.attempt.id == id ? &found->second : nullptr;
}

void Attempts::open(const Key& key, Attempt attempt, int64_t revision, std::string era) {
  by_server_.emplace(Address{key.app, attempt.server}, key);
  context_.fleets[key.app].add_pending(attempt.server, attempt.id,
                                       {attempt.claims, !attempt.hold_key.empty(), attempt.is_private});
  open_[key] = {std::move(attempt), context_.now(), revision, std::move(era)};
}

void Attempts::close(const Key& key) {
  auto closed = open_.extract(key);
  if (!closed) return;
  const Attempt& attempt = closed.mapped().attempt;
  by_server_.erase({{key.app, attempt.server}, key});
  context_.fleets[key.app].remove_pending(attempt.server, attempt.id);
  // Later, when the index and every other watcher have seen what else changed with it.
  for (Waiter& waiter : closed.mapped().waiters) {
    context_.scheduler.post([over = std::move(waiter.over), refusal = closed.mapped().refusal] { over(refusal); });
  }
}

void Attempts::read_record(const Key& key) {
  // Most of a large store is these, so they are not parsed.
  if (context_.store.text(key).starts_with(R"({"confirmed":true)")) return close(key);
  const Json record = context_.store.get(key, {"answer.context"});
  if (record.is_null() || record["confirmed"].is_true()) return close(key);
  Open* known = find(key, record["id"].text());
  if (known != nullptr && known->attempt.server.str() == record["server"].text()) {
    known->revision = context_.store.revision(key);
    return;
  }
  close(key);
  open(key, from_record(record), context_.store.revision(key), record["era"].text());
}

void Attempts::begin(const Key& key, Attempt attempt, wire::Request request, Transaction claim) {
  const std::string& era = context_.store.era();
  claim.expect(key, context_.store.revision(key)).put(key, to_record(attempt, false).add("era", era));
  context_.store.commit(std::move(claim), [this, key, id = attempt.id, request = std::move(request)](Outcome outcome) {
    const Open* mine = find(key, id);
    if (mine == nullptr) return;
    if (outcome == Outcome::committed) {
      return mine->is_wanted() ? send(key, mine->attempt, request) : refused(key, id, caller_gone());
    }
    if (mine->revision == 0) close(key);
  });
  open(key, std::move(attempt), 0, era);
}

void Attempts::grant(const Key& key, const Attempt& attempt, Transaction decision, store::Store::Done done) {
  settling_(key.app, attempt, true, decision);
  decision.expect(key, context_.store.revision(key)).put(key, to_record(attempt, true), attempt.replay_for);
  context_.store.commit(std::move(decision), std::move(done));
}

size_t Attempts::open_matches(const std::string& app) const {
  return std::ranges::count_if(
      open_, [&](const auto& entry) { return entry.first.app == app && entry.second.attempt.hold_key.empty(); });
}

void Attempts::send(const Key& key, const Attempt& attempt, const wire::Request& request) {
  switchboard_.ask({key.app, attempt.server}, request, [this, key, id = attempt.id](const wire::Reply& reply) {
    if (reply) return replied(key, id, *reply);
    if (reply.error().code == "lost") return;  // Silence is no refusal.
    refused(key, id, reply.error());
  });
}

void Attempts::replied(const Key& key, const std::string& id, const Json& receipt) {
  Open* open = find(key, id);
  if (open != nullptr && open->attempt.needs_receipt) open->attempt.answer.merge(receipt);
  granted(key, id);
}

void Attempts::granted(const Key& key, const std::string& id) {
  Open* open = find(key, id);
  if (open == nullptr) return;
  open->granted_at = std::min(open->granted_at, context_.now());
  if (open->is_wanted()) return settle(key, id, Verdict::confirm);
  if (is_inherited(*open)) return settle(key, id, Verdict::confirm);
  if (context_.now() >= open->granted_at + kAbandonAfter && cluster_.leads(key.app)) settle(key, id, Verdict::abandon);
}

void Attempts::refused(const Key& key, const std::string& id, const Error& refusal) {
  if (Open* open = find(key, id)) open->refusal = refusal;
  settle(key, id, Verdict::refused);
}

void Attempts::await(const Key& key, Time deadline, Over over, std::function<bool()> is_waiting) {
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
  if (open.granted_at != kNever) granted(key, open.attempt.id);
}

void Attempts::settle(const Key& key, const std::string& id, Verdict verdict) {
  Open* open = find(key, id);
  if (open == nullptr || open->revision == 0 || std::exchange(open->settling, true)) return;
  const Attempt& attempt = open->attempt;

  Transaction writes;
  if (verdict == Verdict::confirm && !settling_(key.app, attempt, true, writes)) {
    verdict = Verdict::abandon;
    writes = {};
  }
  if (verdict == Verdict::confirm) {
    writes.put(key, to_record(attempt, true), attempt.replay_for);
  } else {
    settling_(key.app, attempt, false, writes);
    writes.erase(key);
  }
  if (is_inherited(*open)) {
    // The lost write may as well have been a mark, which an instance could yet put back.
    if (verdict == Verdict::confirm) writes.erase(mark_key(key.app, id), kMarkLifetime);
  } else if (verdict == Verdict::abandon && attempt.hold_key.empty()) {
    // A stray hold needs no mark: it runs out by itself, and its caller may want the id again.
    writes.put(mark_key(key.app, id), attempt.server, kMarkLifetime);
    context_.note({Level::warn, cat("giving up on ", id, " at ", key.app, "/", attempt.server)});
  }
  writes.expect(key, open->revision);
  context_.store.commit(std::move(writes), [this, key, id](Outcome) {
    if (Open* still = find(key, id)) still->settling = false;
  });
}

void Attempts::settle_from_status(const Address& server, bool in_hello) {
  const Server* known = context_.fleets[server.app].find(server.server);
  if (known == nullptr) return;
  for (auto entry = by_server_.lower_bound({server, {}}); entry != by_server_.end() && entry->first == server;
       ++entry) {
    Open& open = open_.at(entry->second);
    const std::string& id = open.attempt.id;
    if (open.is_shown_by(known)) {
      granted(entry->second, id);
    } else if (in_hello && open.attempt.needs_receipt) {
      probe(entry->second, open);
    } else if (in_hello) {
      // A later status may have been written before our request arrived. A hello comes after its socket has gone.
      settle(entry->second, id, Verdict::abandon);
    }
  }
  for (const wire::SessionStatus& session : known->status.sessions) end_if_marked(server, session.id.str());
  for (const wire::BackfillStatus& backfill : known->status.backfills) end_if_marked(server, backfill.id.str());
}

void Attempts::end_if_marked(const Address& server, const std::string& id) {
  if (!context_.store.has(mark_key(server.app, id)) || !gateway_.holds(server)) return;
  context_.note(
      {Level::warn, cat("ending ", id, " at ", server.app, "/", server.server, ", of which nobody was told")});
  switchboard_.ask(server, wire::EndSession{AllocationId(id)}, nullptr);
}

// Sees to attempts that nobody has settled, because a frame, an instance or the store went away.
void Attempts::chase() {
  if (!context_.store.available()) return;
  for (auto& [key, open] : open_) {
    const Millis age = context_.now() - open.since;
    const Address server{key.app, open.attempt.server};
    const Server* known = context_.fleets[key.app].find(server.server);
    if (open.granted_at != kNever || open.is_shown_by(known)) {
      granted(key, open.attempt.id);
    } else if (open.refusal) {
      settle(key, open.attempt.id, Verdict::refused);
    } else if (age >= (is_inherited(open) ? kAbandonInheritedAfter : kAbandonAfter) && cluster_.leads(key.app)) {
      settle(key, open.attempt.id, Verdict::abandon);
    } else if (age >= kPatience && (gateway_.holds(server) || (open.attempt.needs_receipt && open.is_wanted()))) {
      probe(key, open);
    }
  }
}

// Requests are answered in order, so by the reply to GetStatus a status would have shown the grant.
void Attempts::probe(const Key& key, Open& open) {
  if (std::exchange(open.probing, true)) return;
  const Attempt& attempt = open.attempt;
  const auto question =
      attempt.needs_receipt ? wire::Request(wire::GetReceipt{AllocationId(attempt.id)}) : wire::GetStatus{};
  switchboard_.ask({key.app, attempt.server}, question, [this, key, id = attempt.id](const wire::Reply& reply) {
    Open* still = find(key, id);
    if (still == nullptr) return;
    still->probing = false;
    if (reply && still->attempt.needs_receipt) return replied(key, id, *reply);
    const bool is_absent = reply || reply.error().code == "unknown_allocation";
    if (is_absent && still->granted_at == kNever) settle(key, id, Verdict::abandon);
  });
}

}  // namespace fleet::service
