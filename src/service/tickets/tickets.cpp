#include "service/tickets/tickets.h"

#include "base/text.h"
#include "service/tickets/answers.h"

namespace fleet::service {

namespace {

using matchmaker::kTicketLifetime;

// What the matchmaker has done, for its inspection route. The tickets come oldest first.
store::Entry summary_of(const std::string& app, const std::vector<TicketRecord>& matched, Time now) {
  int64_t players = 0;
  for (const TicketRecord& record : matched) players += record.ticket.party_size;
  const TicketRecord& oldest = matched.front();
  const TicketMatch& match = oldest.match.value();
  const int64_t waited = std::max<int64_t>((now - oldest.created_at) / 1s, 0);
  const MadeMatch summary{.matched_at = now,
                          .queue = oldest.ticket.queue,
                          .session_size = oldest.ticket.session_size,
                          .players = players,
                          .tickets = matched.size(),
                          .is_relaxed = !match.is_backfill && players < oldest.ticket.session_size,
                          .is_backfill = match.is_backfill,
                          .location = match.location,
                          .server = match.endpoint.server,
                          .id = match.id,
                          .longest_wait_seconds = waited};
  return {.app = app,
          .text = encode(summary).dump(),
          .is_event = false,
          .subject = cat("made:", match.id),
          .part = "made",
          .tags = {match_tags::kMatchmade}};
}

}  // namespace

Tickets::Tickets(Context& context, Instances& instances, AllocationClaims& claims)
    : context_(context), instances_(instances), claims_(claims) {
  schema::kTickets.watch(context.store, [this](const Key& key) { read_record(key); });
}

std::optional<TicketRecord> Tickets::get(const Key& key) const {
  auto record = stored(key);
  if (record && record->waits_until() <= context_.now()) record.reset();
  return record;
}

void Tickets::read_record(const Key& key) {
  auto record = stored(key);
  dequeue(key);
  expiring_.remove(key);
  expired_.remove(key);
  if (!record || record->match) return wake_waiters(key);
  if (record->expires_at != kNever) expiring_.add(key, record->expires_at);
  if (record->expires_at <= context_.now() || !record->claim.empty() || record->ticket.id.empty()) return;

  matchmaker::Ticket& ticket = record->ticket;
  if (ticket.id.str() != key.id) ticket.shown_id = std::exchange(ticket.id, TicketId(key.id));
  ticket.created_at = record->created_at;
  ticket.arrival = record->arrival;
  ticket.owner = record->owner;
  changed_.emit(key.app, queued_[key.app].add(std::move(ticket)), true);
}

void Tickets::dequeue(const Key& key) {
  if (const auto gone = queued_[key.app].remove(TicketId(key.id))) changed_.emit(key.app, gone, false);
}

// Every instance stops counting a ticket at its time.
void Tickets::expire(const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    dequeue(key);
    wake_waiters(key);
    expired_.add(key, context_.now());
  }
}

// Only the instance that leads erases it, so that it is announced once. The others look again, in case they come to.
void Tickets::erase_expired(const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    expired_.add(key, context_.now() + 1s);
    if (!instances_.leads(key.app)) continue;
    Transaction writes;
    if_unchanged(context_.store, key, writes).erase(key, 10s);
    writes.append(event_for(key.app, "ticket.expired", stored(key).value_or(TicketRecord())));
    context_.store.commit(std::move(writes), nullptr);
  }
}

store::Entry Tickets::event_for(const std::string& app, std::string_view type, const TicketRecord& record) const {
  const matchmaker::Ticket& ticket = record.ticket;
  // A player may choose the id of a backend's ticket, and the backend must not take this event for its own.
  const auto namesake = record.owner.empty() ? std::nullopt : stored(key(app, ticket.id));
  const TicketEvent data{.id = namesake && namesake->owner.empty() ? TicketId() : ticket.id,
                         .queue = ticket.queue,
                         .party_size = ticket.party_size,
                         .player_id = ticket.player_id,
                         .player_ids = ticket.player_ids,
                         .owner_kind = record.owner_kind(),
                         .owner = record.owner,
                         .created_at = record.created_at};
  return event_of(app, type, context_.now(), record.match ? encode(TicketMatched{data, *record.match}) : encode(data));
}

bool Tickets::await_change(const Principal& principal, const TicketId& id, Millis timeout, Task changed) {
  if (waiters_.size() >= most_waiters_) return false;
  const auto entry = waiters_.emplace(ids_.find(principal, id.str()), context_.scheduler);
  entry->second.changed = std::move(changed);
  entry->second.timeout.after(timeout, [this, entry] { waiters_.extract(entry).mapped().changed(); });
  return true;
}

void Tickets::wake_waiters(const Key& key) {
  while (const auto waiter = waiters_.extract(key)) context_.scheduler.post(waiter.mapped().changed);
}

void Tickets::limit_waiters(size_t most) {
  most_waiters_ = most;
  while (waiters_.size() > most) wake_waiters(Key(waiters_.begin()->first));
}

void Tickets::rewrite(const Key& key, TicketRecord record, Transaction& writes) const {
  record.expires_at = record.created_at + kTicketLifetime;
  const Millis left = std::max(record.expires_at - context_.now(), 0ms);
  const Millis lifetime = record.match ? std::max(left, kTimeToCollect) : left + schema::kTickets.lifetime;
  schema::kTickets.put(if_unchanged(context_.store, key, writes), key, record, lifetime);
}

// Capacity is often left at its default, so a match that looks too large is still made.
Warnings Tickets::warnings_of(const std::string& app, const TicketRecord& record) const {
  Warnings warnings = record.warnings;
  const std::optional<int64_t> seats = record.match ? record.match->too_few_seats : context_.fleets[app].most_seats();
  if (seats && *seats < record.ticket.session_size) {
    warnings.push_back(cat("sessionSize is ", record.ticket.session_size, ", but the players capacity of ",
                           record.match ? "its server" : "the largest server", " is ", *seats));
  }
  return warnings;
}

Json Tickets::describe(const Key& key, const TicketRecord& record) const {
  const matchmaker::Ticket& ticket = record.ticket;
  const Time expires_at = record.created_at + kTicketLifetime;
  TicketAnswer answer{.id = ticket.id,
                      .status = record.match ? "matched" : "queued",
                      .expires_in = std::max<int64_t>(whole_seconds(expires_at - context_.now()), 0),
                      .owner_kind = record.owner_kind(),
                      .owner = record.owner,
                      .created_at = record.created_at,
                      .expires_at = expires_at,
                      .queue = ticket.queue,
                      .join_in_progress = ticket.join_in_progress,
                      .min_session_size = ticket.min_session_size,
                      .warnings = warnings_of(key.app, record)};
  if (ticket.min_session_size) answer.relax_after_seconds = ticket.relax_after.count();
  if (record.match) {
    answer.match = *record.match;
    answer.ports = record.match->endpoint.ports;
  } else {
    answer.waiting_for = {queued_.at(key.app).waiting_for(TicketId(key.id), context_, key.app)};
  }
  return encode(answer);
}

// One record names a player's latest ticket, so two instances cannot each queue one.
Result<> Tickets::count_for_player(const std::string& player, const Key& ticket, Transaction& writes) const {
  if (player.empty()) return {};
  const Key own = schema::kPlayerTickets.key(ticket.app, player);
  const auto latest = get(key(ticket.app, TicketId(schema::kPlayerTickets.get(context_.store, own).value_or(""))));
  if (latest && latest->owner == player && !latest->match) {
    return Error{"a player may have one queued ticket", "too_many_tickets"};
  }
  schema::kPlayerTickets.put(if_unchanged(context_.store, own, writes), own, ticket.id);
  return {};
}

// It adds no write for a ticket that is there already.
Result<> Tickets::add_new(const Key& key, TicketRecord record, Transaction& writes) {
  if (const auto earlier = get(key)) {
    if (earlier->owner == record.owner) return {};
    return Error{"that ticketId is someone else's", "ticket_id_taken"};  // A player's, as 0.1.0 stored it.
  }
  if (queued(key.app).size() >= kMaxQueued) {
    return Error{cat(kMaxQueued, " tickets are queued already"), "rate_limited"};
  }
  const store::Share share = record.owner.empty() ? store::Share::tickets : store::Share::extras;
  if (Result<> room = context_.store.room_for(key.app, share); !room) return room;
  if (Result<> counted = count_for_player(record.owner, key, writes); !counted) return counted;
  if (const auto expired = stored(key)) writes.append(event_for(key.app, "ticket.expired", *expired));
  record.created_at = context_.now();
  record.arrival = ++arrivals_;
  rewrite(key, std::move(record), writes);
  return {};
}

void Tickets::create(const Principal& principal, matchmaker::Ticket ticket, const Warnings& warnings,
                     const Answered& done) {
  if (principal.is_player()) ticket.player_id = principal.name;
  if (ticket.id.empty()) ticket.id = TicketId(context_.random.uuid());
  const Key own = ids_.key(principal.app, ticket.id.str(), principal.as_owner());
  const auto record = std::make_shared<TicketRecord>(
      TicketRecord{.ticket = std::move(ticket), .warnings = warnings, .owner = principal.as_owner()});
  store::update(
      context_.store, own, [this, own, record](Transaction& writes) { return add_new(own, *record, writes); },
      [this, own, done](const Result<>& added) {
        if (!added) return done(added.error());
        const auto made = get(own);
        done(made ? Result<Json>(describe(own, *made)) : store::unavailable());
      });
}

Result<Json> Tickets::find(const Principal& principal, const TicketId& id) const {
  const Key found = ids_.find(principal, id.str());
  const auto record = get(found);
  if (!record || !principal.may_reach(record->owner)) return not_found("ticket");
  return describe(found, *record);
}

std::vector<Json> Tickets::roster_of(const std::string& app, const AllocationId& backfill) const {
  const Key roster = schema::kBackfillRosters.key(app, backfill.str());
  return schema::kBackfillRosters.get(context_.store, roster).value_or(std::vector<Json>());
}

void Tickets::cancel_by(const Key& key, const Principal& principal, Time deadline, const Answered& done) {
  const auto record = get(key);
  if (!record || !principal.may_reach(record->owner)) return done(not_found("ticket"));
  if (record->match) return done(Error{"the ticket is matched already", "already_matched"});
  if (claims_.is_loading(claim_key(key.app, record->claim))) {
    return done(Error{"a server is loading the ticket's match; if that fails, it is queued again", "being_placed"});
  }
  if (context_.now() >= deadline) return done(agent_silent());
  const Task try_again = [=, this] { cancel_by(key, principal, deadline, done); };
  // A match is on its way to a server, and the answer depends on whether it arrives.
  if (const Key claim = claim_key(key.app, record->claim); claims_.is_open(claim)) {
    return claims_.await(claim, deadline, [try_again](const auto& /*refusal*/) { try_again(); });
  }
  Transaction writes;
  if_unchanged(context_.store, key, writes).erase(key);
  context_.store.commit(std::move(writes), [try_again, done, id = record->ticket.id](Outcome outcome) {
    if (outcome == Outcome::conflict) return try_again();
    if (outcome == Outcome::unavailable) return done(store::unavailable());
    done(encode(CancelledTicket{id}));
  });
}

void Tickets::add_claim(const std::string& app, const AllocationClaim& claim, Transaction& writes) const {
  for (const TicketId& id : claim.tickets) {
    TicketRecord record = stored(key(app, id)).value();  // It is queued.
    record.claim = claim.id;
    rewrite(key(app, id), std::move(record), writes);
  }
}

bool Tickets::add_outcome(const std::string& app, const AllocationClaim& claim, bool confirmed,
                          Transaction& writes) const {
  if (claim.tickets.empty()) return true;
  auto match = decode<TicketMatch>(claim.answer);
  const std::vector<int64_t> teams = std::exchange(match.teams, {});
  const wire::PlayerSessions player_sessions = std::exchange(match.player_sessions, {});
  std::span untaken = player_sessions;
  match.matched_at = context_.now();
  std::vector<TicketRecord> present;
  for (size_t place = 0; place < claim.tickets.size(); ++place) {
    const Key own = key(app, claim.tickets[place]);
    auto record = get(own);
    // It has expired, so its players would never hear of the match.
    if (!record || record->claim != claim.id) continue;
    if (confirmed) {
      if (place < teams.size()) match.team = teams[place];
      const auto party = untaken.first(std::min<size_t>(untaken.size(), record->ticket.party_size));
      match.player_sessions.assign(party.begin(), party.end());
      untaken = untaken.subspan(party.size());
      record->match = match;
      writes.append(event_for(app, "ticket.matched", *record));
    } else {
      record->claim.clear();
    }
    rewrite(own, present.emplace_back(std::move(*record)), writes);
  }
  if (confirmed && !present.empty()) writes.append(summary_of(app, present, context_.now()));
  if (confirmed && match.is_backfill) {
    std::vector<Json> roster;
    roster.reserve(present.size());
    for (const TicketRecord& record : present) roster.push_back(roster_entry(record.ticket));
    schema::kBackfillRosters.put(writes, schema::kBackfillRosters.key(app, claim.id), roster);
  }
  return present.size() == claim.tickets.size();
}

}  // namespace fleet::service
