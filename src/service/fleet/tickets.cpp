#include "service/fleet/tickets.h"

#include "base/text.h"

namespace fleet::service {

namespace {

using matchmaker::kTicketLifetime;

Key roster_key(const std::string& app, const std::string& backfill) { return {"roster", app, backfill}; }

Time time_at(const Json& value) { return Time(Millis(value.integer())); }

}  // namespace

Tickets::Tickets(Context& context, Attempts& attempts) : context_(context), attempts_(attempts) {
  context.store.watch("ticket", [this](const Key& key, bool /*by_us*/) { read_record(key); });
}

void Tickets::read_record(const Key& key) {
  const Json record = get(key);
  Queue& queue = queued_[key.app];
  queue.erase(TicketId(key.id));
  if (!record.is_null() && record["attempt"].is_null()) {
    if (auto ticket = read_json(record["ticket"], matchmaker::read_ticket)) {
      ticket->created_at = time_at(record["created_at"]);
      ticket->arrival = record["arrival"].integer();
      queue.emplace(TicketId(key.id), std::move(*ticket));
    }
  }
  if (changed_) changed_(key.app);
}

void Tickets::rewrite(const Key& key, const Json& record, Transaction& writes) const {
  const Millis left = time_at(record["created_at"]) + kTicketLifetime - context_.now();
  writes.expect(key, context_.store.revision(key))
      .put(key, record, std::max(left, record["match"].is_null() ? 1ms : kTimeToCollect));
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

Json Tickets::describe(const std::string& app, const Json& record) const {
  const Json& ticket = record["ticket"];
  const Json& match = record["match"];
  const Time expires_at = time_at(record["created_at"]) + kTicketLifetime;
  Json answer{{"ticketId", ticket["ticketId"]},
              {"status", match.is_null() ? "queued" : "matched"},
              {"expiresIn", std::max<int64_t>(whole_seconds(expires_at - context_.now()), 0)},
              {"ownerKind", "backend"},
              {"ownerPlayerId", nullptr},
              {"createdAt", record["created_at"]},
              {"expiresAt", expires_at},
              {"backfill", match["backfill"].is_true()}};
  for (const char* name : {"queue", "joinInProgress", "minSessionSize", "relaxAfterSeconds"}) {
    answer.add(name, ticket[name]);
  }
  for (const char* name : {"allocationId", "serverId", "ip", "port", "ports", "version", "location", "matchedAt"}) {
    answer.add(name, match[name]);
  }
  if (Json warnings = warnings_of(app, record); !warnings.items().empty()) answer.add("warnings", std::move(warnings));
  return answer;
}

void Tickets::create(const std::string& app, matchmaker::Ticket ticket, const Warnings& warnings,
                     const Answered& done) {
  if (ticket.id.empty()) ticket.id = TicketId(context_.random.uuid());
  if (const auto earlier = find(app, ticket.id)) return done(earlier);
  if (queued_[app].size() >= kMaxQueued) {
    return done(Error{cat(kMaxQueued, " tickets are queued already"), "rate_limited"});
  }

  if (const Result<> room = context_.store.room_for(app, store::Share::tickets); !room) return done(room.error());
  Json record{{"ticket", to_json(ticket)}, {"created_at", context_.now()}, {"arrival", ++arrivals_}};
  if (!warnings.empty()) record.add("warnings", warnings);
  Transaction write;
  rewrite(key(app, ticket.id), record, write);
  context_.store.commit(std::move(write), [this, app, id = ticket.id, done](Outcome /*outcome*/) {
    // After a conflict this is the ticket of a call that overlapped ours.
    const Result<Json> stored = find(app, id);
    done(stored ? stored : store_unavailable());
  });
}

Result<Json> Tickets::find(const std::string& app, const TicketId& id) const {
  const Json record = get(key(app, id));
  return record.is_null() ? Result<Json>(not_found("ticket")) : describe(app, record);
}

Json Tickets::roster_of(const std::string& app, const AllocationId& backfill) const {
  return context_.store.get(roster_key(app, backfill.str()), {"context"}).items();
}

void Tickets::cancel_by(const Key& key, Time deadline, const Answered& done) {
  const Json record = get(key);
  if (record.is_null()) return done(not_found("ticket"));
  if (!record["match"].is_null()) return done(Error{"the ticket is matched already", "already_matched"});
  if (context_.now() >= deadline) return done(agent_silent());

  // A match is on its way to a server, and the answer depends on whether it arrives.
  if (const Key attempt = attempt_key(key.app, record["attempt"].text()); attempts_.is_open(attempt)) {
    return attempts_.await(attempt, deadline,
                           [this, key, deadline, done](const auto&) { cancel_by(key, deadline, done); });
  }
  context_.store.commit(Transaction().expect(key, context_.store.revision(key)).erase(key),
                        [this, key, deadline, done](Outcome outcome) {
                          if (outcome == Outcome::conflict) return cancel_by(key, deadline, done);
                          if (outcome == Outcome::unavailable) return done(store_unavailable());
                          done(Json{{"ticketId", key.id}, {"cancelled", true}});
                        });
}

void Tickets::add_claim(const std::string& app, const Attempt& attempt, Transaction& writes) const {
  for (const TicketId& id : attempt.tickets) {
    rewrite(key(app, id), get(key(app, id)).set("attempt", attempt.id), writes);
  }
}

bool Tickets::add_outcome(const std::string& app, const Attempt& attempt, bool confirmed, Transaction& writes) const {
  bool all_there = true;
  const bool keeps_roster = confirmed && attempt.answer["backfill"].is_true();
  Json roster = Json::array();
  for (const TicketId& id : attempt.tickets) {
    Json record = get(key(app, id));
    // It has expired meanwhile, so its players would never hear of the match.
    if (record["attempt"].text() != attempt.id) {
      all_there = false;
      continue;
    }
    confirmed ? record.set("match", Json(attempt.answer).add("matchedAt", context_.now()))
              : record.set("attempt", nullptr);
    rewrite(key(app, id), record, writes);
    if (const auto ticket = keeps_roster ? read_json(record["ticket"], matchmaker::read_ticket) : Error()) {
      roster.push(roster_entry(*ticket));
    }
  }
  if (keeps_roster) writes.put(roster_key(app, attempt.id), roster, kRosterLifetime);
  return all_there;
}

}  // namespace fleet::service
