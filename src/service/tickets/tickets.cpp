#include "service/tickets/tickets.h"

#include "base/text.h"

namespace fleet::service {

namespace {

using matchmaker::kTicketLifetime;

Key roster_key(const std::string& app, const std::string& backfill) { return {"roster", app, backfill}; }

Time time_at(const Json& value) { return Time(Millis(value.integer())); }

// What the matchmaker has done, for its inspection route. The tickets come oldest first.
store::Entry summary_of(const std::string& app, const AllocationClaim& claim, const std::vector<Json>& tickets,
                        Time now) {
  int64_t players = 0;
  for (const Json& record : tickets) players += record["ticket"]["partySize"].integer();
  const Json& oldest = tickets.front()["ticket"];
  const int64_t waited = std::max<int64_t>((now - time_at(tickets.front()["created_at"])) / 1s, 0);
  const bool is_backfill = claim.answer["backfill"].is_true();
  const Json summary{{"matchedAt", now},
                     {"queue", oldest["queue"]},
                     {"sessionSize", oldest["sessionSize"]},
                     {"players", players},
                     {"tickets", tickets.size()},
                     {"relaxed", !is_backfill && players < oldest["sessionSize"].integer()},
                     {"backfill", is_backfill},
                     {"location", claim.answer["location"]},
                     {"serverId", claim.server},
                     {"allocationId", claim.id},
                     {"anchorWaitSeconds", waited},
                     {"maxWaitSeconds", waited}};
  return {.app = app,
          .text = summary.dump(),
          .is_event = false,
          .subject = "made:" + claim.id,
          .part = "made",
          .tags = {match_tags::kMatchmade}};
}

bool is_waiting(const Json& record) { return !record.is_null() && record["match"].is_null(); }

// A record of store 1 has no `expires_at`: the store itself drops it when its time has come.
Time expiry_of(const Json& record) {
  return is_waiting(record) && !record["expires_at"].is_null() ? time_at(record["expires_at"]) : kNever;
}

}  // namespace

Tickets::Tickets(Context& context, Instances& instances, AllocationClaims& claims)
    : context_(context), instances_(instances), claims_(claims), sweep_(context.scheduler) {
  context.store.watch("ticket", [this](const Key& key, bool /*by_us*/) { read_record(key); });
}

Json Tickets::get(const Key& key) const {
  Json record = stored(key);
  return expiry_of(record) <= context_.now() ? Json() : record;
}

void Tickets::read_record(const Key& key) {
  const Json record = stored(key);
  const Time expiry = expiry_of(record);
  dequeue(key);
  expired_[key.app].erase(TicketId(key.id));
  if (const auto known = expiries_.extract(key)) expiring_.erase({known.mapped(), key});
  if (!is_waiting(record)) wake_waiters(key);
  if (expiry != kNever) {
    expiring_.emplace(expiries_[key] = expiry, key);
    if (expiry < sweep_.due()) sweep_.at(expiry, [this] { sweep(); });
  }
  if (is_waiting(record) && expiry > context_.now() && record["attempt"].is_null()) {
    if (auto ticket = read_json(record["ticket"], matchmaker::read_ticket)) {
      if (ticket->id.str() != key.id) ticket->shown_id = std::exchange(ticket->id, TicketId(key.id));
      ticket->created_at = time_at(record["created_at"]);
      ticket->arrival = record["arrival"].integer();
      ticket->owner = record["owner"].text();
      changed_(key.app, queued_[key.app].add(std::move(*ticket)), true);
    }
  }
}

void Tickets::dequeue(const Key& key) {
  if (auto gone = queued_[key.app].remove(TicketId(key.id))) changed_(key.app, std::move(gone), false);
}

// Every instance stops counting a ticket at its time, and the one that leads erases it, so that it is announced once.
void Tickets::sweep() {
  constexpr size_t kDroppedAtOnce = 500;
  constexpr size_t kErasedAtOnce = 50;
  constexpr Millis kPause = 5ms;
  const Time now = context_.now();
  for (size_t count = 0; count < kDroppedAtOnce && !expiring_.empty() && expiring_.begin()->first <= now; ++count) {
    const Key key = expiring_.extract(expiring_.begin()).value().second;
    dequeue(key);
    expired_[key.app].emplace(key.id);
    wake_waiters(key);
  }
  Time next = expiring_.empty() ? kNever : expiring_.begin()->first;
  for (const auto& [app, ids] : expired_) {
    if (ids.empty()) continue;
    const bool leads = instances_.leads(app);
    next = std::min(next, now + (leads && ids.size() > kErasedAtOnce ? kPause : 1s));
    for (size_t count = 0; const TicketId& id : ids) {
      if (!leads || ++count > kErasedAtOnce) break;
      const Key own = key(app, id);
      context_.store.commit(Transaction()
                                .expect(own, context_.store.revision(own))
                                .erase(own, 10s)
                                .append(event_for(app, "ticket.expired", stored(own))),
                            nullptr);
    }
  }
  sweep_.at(std::max(next, now + kPause), [this] { sweep(); });
}

store::Entry Tickets::event_for(const std::string& app, std::string_view type, const Json& record) const {
  Json data;
  for (const char* name : {"ticketId", "queue", "partySize", "playerId", "playerIds"}) {
    data.add(name, record["ticket"][name]);
  }
  const bool is_a_players = !record["owner"].is_null();
  data.add("ownerKind", is_a_players ? "player" : "backend").add("ownerPlayerId", record["owner"]);
  // A player may choose the id of a backend's ticket, and the backend must not take this event for its own.
  const Json namesake = is_a_players ? stored(key(app, TicketId(data["ticketId"].text()))) : Json();
  if (!namesake.is_null() && namesake["owner"].is_null()) data.set("ticketId", nullptr);
  return event_of(app, type, context_.now(),
                  data.add("createdAt", record["created_at"]).merge(record["match"].without("too_few_seats")));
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

void Tickets::rewrite(const Key& key, const Json& record, Transaction& writes) const {
  const Time expires_at = time_at(record["created_at"]) + kTicketLifetime;
  const Millis left = expires_at - context_.now();
  writes.expect(key, context_.store.revision(key))
      .put(key, record.without("expires_at").add("expires_at", expires_at),
           record["match"].is_null() ? std::max(left, 0ms) + kKeptToAnnounce : std::max(left, kTimeToCollect));
}

// Capacity is often left at its default, so a match that looks too large is still made.
Json Tickets::warnings_of(const std::string& app, const Json& record) const {
  Json warnings = record["warnings"].items();
  const Json& match = record["match"];
  const Json seats = match.is_null() ? Json(context_.fleets[app].most_seats()) : match["too_few_seats"];
  const int64_t size = record["ticket"]["sessionSize"].integer();
  if (!seats.is_null() && seats.integer() < size) {
    warnings.push(cat("sessionSize is ", size, ", but the players capacity of ",
                      match.is_null() ? "the largest server" : "its server", " is ", seats.integer()));
  }
  return warnings;
}

Json Tickets::describe(const Key& key, const Json& record) const {
  const std::string& app = key.app;
  const Json& ticket = record["ticket"];
  const Json& match = record["match"];
  const Time expires_at = time_at(record["created_at"]) + kTicketLifetime;
  Json answer{{"ticketId", ticket["ticketId"]},
              {"status", match.is_null() ? "queued" : "matched"},
              {"expiresIn", std::max<int64_t>(whole_seconds(expires_at - context_.now()), 0)},
              {"ownerKind", record["owner"].is_null() ? "backend" : "player"},
              {"ownerPlayerId", record["owner"]},
              {"createdAt", record["created_at"]},
              {"expiresAt", expires_at},
              {"backfill", match["backfill"].is_true()}};
  for (const char* name : {"queue", "joinInProgress", "minSessionSize", "relaxAfterSeconds"}) {
    answer.add(name, ticket[name]);
  }
  for (const char* name : {"allocationId", "serverId", "ip", "port", "ports", "version", "location", "matchedAt"}) {
    answer.add(name, match[name]);
  }
  if (!match["team"].is_null()) answer.add("team", match["team"]);
  if (match.is_null()) {
    answer.add("waitingFor", queued_.at(app).waiting_for(TicketId(key.id), context_.fleets[app], context_.now()));
  }
  if (Json warnings = warnings_of(app, record); !warnings.items().empty()) answer.add("warnings", std::move(warnings));
  return answer;
}

// One record names a player's latest ticket, so two instances cannot each queue one.
Result<> Tickets::count_for_player(const std::string& player, const Key& ticket, Transaction& writes) const {
  if (player.empty()) return {};
  const Key own{"player_ticket", ticket.app, player};
  const Json latest = get(key(ticket.app, TicketId(context_.store.get(own).text())));
  if (latest["owner"] == player && latest["match"].is_null()) {
    return Error{"a player may have one queued ticket", "too_many_tickets"};
  }
  writes.expect(own, context_.store.revision(own)).put(own, ticket.id, kTicketLifetime);
  return {};
}

void Tickets::create(const Principal& principal, matchmaker::Ticket ticket, const Warnings& warnings,
                     const Answered& done) {
  const std::string& app = principal.app;
  ticket.owner = principal.as_owner();
  if (principal.is_player()) ticket.player_id = principal.name;
  if (ticket.id.empty()) ticket.id = TicketId(context_.random.uuid());
  const Key own = ids_.key(app, ticket.id.str(), ticket.owner);
  if (const Json earlier = get(own); !earlier.is_null()) {
    if (earlier["owner"].text() == ticket.owner) return done(describe(own, earlier));
    return done(Error{"that ticketId is someone else's", "ticket_id_taken"});  // A player's, as 0.1.0 stored it.
  }
  if (queued(app).size() >= kMaxQueued) {
    return done(Error{cat(kMaxQueued, " tickets are queued already"), "rate_limited"});
  }

  const store::Share share = ticket.owner.empty() ? store::Share::tickets : store::Share::extras;
  if (const Result<> room = context_.store.room_for(app, share); !room) return done(room.error());
  Json record{{"ticket", to_json(ticket)}, {"created_at", context_.now()}, {"arrival", ++arrivals_}};
  if (!warnings.empty()) record.add("warnings", warnings);
  if (!ticket.owner.empty()) record.add("owner", ticket.owner);
  Transaction write;
  if (const Result<> counted = count_for_player(ticket.owner, own, write); !counted) return done(counted.error());
  rewrite(own, record, write);
  if (const Json expired = stored(own); !expired.is_null()) {
    write.append(event_for(app, "ticket.expired", expired));
  }
  context_.store.commit(std::move(write), [=, this, ticket = std::move(ticket)](Outcome outcome) {
    // Most likely with a call that overlapped ours.
    if (outcome == Outcome::conflict) return create(principal, ticket, warnings, done);
    const Json made = get(own);
    if (made.is_null()) return done(store_unavailable());
    done(describe(own, made));
  });
}

Result<Json> Tickets::find(const Principal& principal, const TicketId& id) const {
  const Key found = ids_.find(principal, id.str());
  const Json record = get(found);
  if (record.is_null() || !principal.may_reach(record["owner"].text())) return not_found("ticket");
  return describe(found, record);
}

Json Tickets::roster_of(const std::string& app, const AllocationId& backfill) const {
  return context_.store.get(roster_key(app, backfill.str()), {"context"}).items();
}

void Tickets::cancel_by(const Key& key, const Principal& principal, Time deadline, const Answered& done) {
  const Json record = get(key);
  if (record.is_null() || !principal.may_reach(record["owner"].text())) return done(not_found("ticket"));
  if (!record["match"].is_null()) return done(Error{"the ticket is matched already", "already_matched"});
  if (context_.now() >= deadline) return done(agent_silent());

  // A match is on its way to a server, and the answer depends on whether it arrives.
  if (const Key claim = claim_key(key.app, record["attempt"].text()); claims_.is_open(claim)) {
    return claims_.await(claim, deadline, [this, key, principal, deadline, done](const auto&) {
      cancel_by(key, principal, deadline, done);
    });
  }
  context_.store.commit(Transaction().expect(key, context_.store.revision(key)).erase(key),
                        [this, key, principal, deadline, done, id = record["ticket"]["ticketId"]](Outcome outcome) {
                          if (outcome == Outcome::conflict) return cancel_by(key, principal, deadline, done);
                          if (outcome == Outcome::unavailable) return done(store_unavailable());
                          done(Json{{"ticketId", id}, {"cancelled", true}});
                        });
}

void Tickets::add_claim(const std::string& app, const AllocationClaim& claim, Transaction& writes) const {
  for (const TicketId& id : claim.tickets) {
    rewrite(key(app, id), stored(key(app, id)).set("attempt", claim.id), writes);
  }
}

bool Tickets::add_outcome(const std::string& app, const AllocationClaim& claim, bool confirmed,
                          Transaction& writes) const {
  bool all_there = true;
  const bool keeps_roster = confirmed && claim.answer["backfill"].is_true();
  Json roster = Json::array();
  std::vector<Json> matched;
  const Json::Array& teams = claim.answer["teams"].items();
  for (size_t place = 0; place < claim.tickets.size(); ++place) {
    const TicketId& id = claim.tickets[place];
    Json record = get(key(app, id));
    // It has expired meanwhile, so its players would never hear of the match.
    if (record["attempt"].text() != claim.id) {
      all_there = false;
      continue;
    }
    if (confirmed) {
      record.set("match", claim.answer.without("teams").add("matchedAt", context_.now()));
      if (place < teams.size()) record.at("match").add("team", teams[place]);
      writes.append(event_for(app, "ticket.matched", record));
      matched.push_back(record);
    } else {
      record.set("attempt", nullptr);
    }
    rewrite(key(app, id), record, writes);
    if (const auto ticket = keeps_roster ? read_json(record["ticket"], matchmaker::read_ticket) : Error()) {
      roster.push(roster_entry(*ticket));
    }
  }
  if (confirmed && !matched.empty()) writes.append(summary_of(app, claim, matched, context_.now()));
  if (keeps_roster) writes.put(roster_key(app, claim.id), roster, kRosterLifetime);
  return all_there;
}

}  // namespace fleet::service
