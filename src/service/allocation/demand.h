#pragma once

#include <list>
#include <set>

#include "base/debouncer.h"
#include "base/token_bucket.h"
#include "service/allocation/waiting_matches.h"
#include "service/context.h"

namespace fleet::service {

struct PoolDemand {
  PoolKey pool;
  int64_t matches = 0;

  static void fields(auto& self, auto& field) {
    field("deployment", self.pool.deployment)("revision", self.pool.revision)("location", self.pool.location);
    field("matches", self.matches);
  }
};

// Matches that have no server: the matchmaker's, and allocations that wait. Each is counted for one pool that could
// serve it, and each instance keeps its own counts in the store, where whichever scales the app finds them.
class Demand {
 public:
  static constexpr size_t kMaxWaiters = 1024;
  static constexpr size_t kMaxRefusals = 1024;  // Apart from the waiters, so that they take no caller's place.
  static constexpr Millis kLongestWait = 60s;
  static constexpr Millis kRecheck = 250ms;

  struct Waiter {
    std::string key;
    Requirements requirements;
    Time until;
    std::function<bool()> can_go_on;
    Task resume;  // Once it can, or its time is up.
  };

  using Changed = std::function<void(const std::string& app)>;

  explicit Demand(Context& context);

  void set_offers(const std::string& app, std::vector<Offer> offers);  // The better first.
  const std::vector<Offer>& offers(const std::string& app) { return state_of(app).matches.offers(); }
  void on_offers(Changed changed) { offers_changed_.connect(std::move(changed)); }

  Result<> add_waiter(const std::string& app, Waiter waiter);
  // For a caller that cannot wait, but will ask again. However often it does, that is one match.
  void note_refusal(const std::string& app, const Requirements& requirements);
  void set_unplaced(const std::string& app, Waiting matches);
  void limit_waiters(size_t most) { most_waiters_ = most; }
  void turn_waiters_away();  // For good: this instance is stopping.

  Waiting waiting(const std::string& app);  // At all instances.
  void on_waiting(Changed changed) { waiting_changed_.connect(std::move(changed)); }

 private:
  // A change of the counts costs a record and a plan, which grow with the offers and the groups that wait. Only so many
  // of those are spent in a second, and changes past that are announced together.
  static constexpr double kAnnouncedPerSecond = 10'000;

  struct Entry {
    Entry(Scheduler& scheduler, Waiter of) : waiter(std::move(of)), deadline(scheduler) {}
    Waiter waiter;
    Timer deadline;
  };
  using Entries = std::list<Entry>;

  struct App {
    App(Scheduler& scheduler, Task check_waiters)
        : check(scheduler, std::move(check_waiters)), announcement(scheduler), renewal(scheduler) {}
    Entries waiters;  // Oldest first.
    WaitingMatches matches;
    Waiting unplaced;
    std::optional<Waiting> own;  // The count of those two, unless they have changed since.
    Waiting announced;
    std::map<std::string, Waiting> elsewhere;  // By instance.
    Debouncer check;
    std::set<ServerId> lately_idle;  // Since the last check. A caller who asks again may take one before the next.
    TokenBucket budget{kAnnouncedPerSecond, kAnnouncedPerSecond};
    Timer announcement;
    Timer renewal;
  };

  App& state_of(const std::string& app);
  void enter(const std::string& app, Waiter waiter);
  void check_waiters(const std::string& app);
  void resume(const std::string& app, Entries::iterator entry);
  static const Waiting& own_count(App& state);
  void note_change(const std::string& app);
  void announce(const std::string& app);
  void publish(const std::string& app);
  void read_record(const Key& key);

  Context& context_;
  std::map<std::string, App> apps_;
  size_t waiters_ = 0;
  size_t refusals_ = 0;
  size_t most_waiters_ = kMaxWaiters;
  bool is_stopping_ = false;
  Signal<const std::string&> offers_changed_;
  Signal<const std::string&> waiting_changed_;
};

}  // namespace fleet::service
