#pragma once

#include "service/fleet/attempts.h"
#include "service/matchmaker/ticket.h"

namespace fleet::service {

// Tickets in the store. One is queued, claimed by an attempt, or matched, and each step is a compare-and-set.
class Tickets {
 public:
  static constexpr size_t kMaxQueued = 100'000;  // For each app.
  static constexpr Millis kTimeToCollect = 30s;  // A match stays readable this long, even past the ticket's lifetime.

  static constexpr Millis kRosterLifetime = 600s;
  using Queue = std::map<TicketId, matchmaker::Ticket>;

  Tickets(Context& context, Attempts& attempts);

  void create(const std::string& app, matchmaker::Ticket ticket, const Warnings& warnings, const Answered& done);
  Result<Json> find(const std::string& app, const TicketId& id) const;
  void cancel(const std::string& app, const TicketId& id, const Answered& done) {
    cancel_by(key(app, id), context_.now() + Attempts::kPatience, done);
  }

  Json roster_of(const std::string& app, const AllocationId& backfill) const;  // Empty once it is old.

  const Queue& queued(const std::string& app) { return queued_[app]; }
  void on_queued(std::function<void(const std::string& app)> changed) { changed_ = std::move(changed); }

  static Key attempt_key(const std::string& app, const std::string& id) { return Attempts::key(app, "match:" + id); }
  void add_claim(const std::string& app, const Attempt& attempt, Transaction& writes) const;
  bool add_outcome(const std::string& app, const Attempt& attempt, bool confirmed, Transaction& writes) const;

 private:
  static Key key(const std::string& app, const TicketId& id) { return {"ticket", app, id.str()}; }
  Json get(const Key& key) const { return context_.store.get(key, {"ticket.context"}); }
  void read_record(const Key& key);
  void rewrite(const Key& key, const Json& record, Transaction& writes) const;
  Json describe(const std::string& app, const Json& record) const;
  Json warnings_of(const std::string& app, const Json& record) const;
  void cancel_by(const Key& key, Time deadline, const Answered& done);

  Context& context_;
  Attempts& attempts_;
  std::map<std::string, Queue> queued_;
  int64_t arrivals_ = 0;
  std::function<void(const std::string&)> changed_;
};

}  // namespace fleet::service
