#pragma once

#include <list>

#include "service/context.h"
#include "service/matchmaker/unmet_demand.h"

namespace fleet::service {

using matchmaker::Offer;
using matchmaker::PoolKey;
using matchmaker::Waiting;

// Matches that have no server: the matchmaker's, and allocations that wait. Each is counted for one pool that could
// serve it, and each instance keeps its own counts in the store, where whichever scales the app finds them.
class Demand {
 public:
  static constexpr size_t kMaxWaiters = 1024;
  static constexpr Millis kLongestWait = 60s;
  static constexpr Millis kRecheck = 250ms;

  struct Waiter {
    std::string key;
    matchmaker::Filters filters;
    Time until;
    std::function<bool()> can_go_on;
    Task resume;  // Once it can, or its time is up.
  };

  using Changed = std::function<void(const std::string& app)>;

  explicit Demand(Context& context);

  void set_offers(const std::string& app, std::vector<Offer> offers);  // The better first.
  const std::vector<Offer>& offers(const std::string& app) { return state_of(app).offers; }
  void on_offers(Changed changed) { offers_changed_ = std::move(changed); }

  Result<> add_waiter(const std::string& app, Waiter waiter);
  // For a caller that cannot wait, but will ask again. However often it does, that is one match.
  void note_refusal(const std::string& app, const wire::Meta& labels);
  void set_unplaced(const std::string& app, Waiting matches);
  void limit_waiters(size_t most) { most_waiters_ = most; }
  void turn_waiters_away();  // For good: this instance is stopping.

  Waiting waiting(const std::string& app);  // At all instances.
  void on_waiting(Changed changed) { waiting_changed_ = std::move(changed); }

 private:
  struct App {
    explicit App(Scheduler& scheduler) : check(scheduler), renewal(scheduler) {}
    std::vector<Offer> offers;
    std::list<Waiter> waiters;  // Oldest first.
    Waiting unplaced;
    Waiting own;
    std::map<std::string, Waiting> elsewhere;  // By instance.
    Timer check;
    Timer renewal;
    Time cooldown_until;
  };

  App& state_of(const std::string& app) { return apps_.try_emplace(app, context_.scheduler).first->second; }
  void check_by(const std::string& app, Time time);
  void check_waiters(const std::string& app);
  void count(const std::string& app);
  void publish(const std::string& app);
  void read_record(const Key& key);

  Context& context_;
  std::map<std::string, App> apps_;
  size_t waiters_ = 0;
  size_t most_waiters_ = kMaxWaiters;
  bool is_stopping_ = false;
  Changed offers_changed_ = [](const std::string&) {};
  Changed waiting_changed_ = [](const std::string&) {};
};

}  // namespace fleet::service
