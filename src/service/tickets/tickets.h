#pragma once

#include "base/work_queue.h"
#include "service/allocation/allocation_claims.h"
#include "service/allocation/owned_ids.h"
#include "service/tickets/queue.h"
#include "service/tickets/ticket_record.h"

namespace fleet::service {

// Tickets in the store. One is queued, claimed by a claim, or matched, and each step is a compare-and-set.
class Tickets {
 public:
  static constexpr size_t kMaxQueued = 100'000;  // For each app.
  static constexpr Millis kTimeToCollect = 30s;  // A match stays readable this long, even past the ticket's lifetime.

  static constexpr Millis kLongestWait = 60s;

  Tickets(Context& context, Instances& instances, AllocationClaims& claims);

  // It makes the ticket the principal's own. To a player, another's ticket is as good as none.
  void create(const Principal& principal, matchmaker::Ticket ticket, const Warnings& warnings, const Answered& done);
  Result<Json> find(const Principal& principal, const TicketId& id) const;
  void cancel(const Principal& principal, const TicketId& id, const Answered& done) {
    cancel_by(ids_.find(principal, id.str()), principal, context_.now() + AllocationClaims::kTimeout, done);
  }

  // Calls back once it is matched or gone, or after `timeout`. False, and it does not, if too many wait.
  bool await_change(const Principal& principal, const TicketId& id, Millis timeout, Task changed);
  bool has_room_to_spare() const { return waiters_.size() < most_waiters_ / 2; }
  void limit_waiters(size_t most);  // With 0, those that wait are answered now.

  std::vector<Json> roster_of(const std::string& app, const AllocationId& backfill) const;  // Empty once it is old.

  const Queue::Tickets& queued(const std::string& app) { return queued_[app].all(); }
  Queue& queue(const std::string& app) { return queued_[app]; }
  using Changed = std::function<void(const std::string& app, matchmaker::SharedTicket ticket, bool is_queued)>;
  void on_queued(Changed changed) { changed_.connect(std::move(changed)); }

  static Key claim_key(const std::string& app, const std::string& id) {
    return AllocationClaims::key(app, "match:" + id);
  }
  void add_claim(const std::string& app, const AllocationClaim& claim, Transaction& writes) const;
  bool add_outcome(const std::string& app, const AllocationClaim& claim, bool confirmed, Transaction& writes) const;

 private:
  struct Waiter {
    explicit Waiter(Scheduler& scheduler) : timeout(scheduler) {}
    Timer timeout;
    Task changed;
  };

  static Key key(const std::string& app, const TicketId& id) { return schema::kTickets.key(app, id.str()); }
  std::optional<TicketRecord> stored(const Key& key) const { return schema::kTickets.get(context_.store, key); }
  std::optional<TicketRecord> get(const Key& key) const;  // Nothing once it has expired.
  void read_record(const Key& key);
  void dequeue(const Key& key);
  void wake_waiters(const Key& key);
  void expire(const std::vector<Key>& keys);
  void erase_expired(const std::vector<Key>& keys);
  store::Entry event_for(const std::string& app, std::string_view type, const TicketRecord& record) const;
  void rewrite(const Key& key, TicketRecord record, Transaction& writes) const;
  Json describe(const Key& key, const TicketRecord& record) const;
  Warnings warnings_of(const std::string& app, const TicketRecord& record) const;
  Result<> add_new(const Key& key, TicketRecord record, Transaction& writes);
  Result<> count_for_player(const std::string& player, const Key& ticket, Transaction& writes) const;
  void cancel_by(const Key& key, const Principal& principal, Time deadline, const Answered& done);

  Context& context_;
  Instances& instances_;
  AllocationClaims& claims_;
  OwnedIds ids_{context_.store, schema::kTickets.kind};
  std::map<std::string, Queue> queued_;
  int64_t arrivals_ = 0;
  WorkQueue<Key> expiring_{context_.scheduler, {500, 5ms}, std::bind_front(&Tickets::expire, this)};
  WorkQueue<Key> expired_{context_.scheduler, {50, 5ms}, std::bind_front(&Tickets::erase_expired, this)};
  std::multimap<Key, Waiter> waiters_;
  size_t most_waiters_ = 1024;
  Signal<const std::string&, const matchmaker::SharedTicket&, bool> changed_;
};

}  // namespace fleet::service
