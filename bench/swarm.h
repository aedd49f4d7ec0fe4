#pragma once

#include <deque>
#include <set>

#include "audit.h"
#include "balancer.h"
#include "io/worker.h"
#include "support/model_agent.h"

namespace fleet::bench {

// Thousands of agents: the real session core and link, on one thread of this process, over real sockets. Each game ends
// its match after the `lastsMs` of its context, or else at once.
class Swarm {
 public:
  // The name and the location of a few that have a thread to themselves. Real agents do not wait for one another, so
  // where the load keeps a swarm's thread busy, these take the allocations that are timed.
  static constexpr auto kSteady = "steady";

  explicit Swarm(const Words& ports, const net::TlsContext& tls = nullptr, std::string name = "gs",
                 const std::string& host = "127.0.0.1");
  ~Swarm() { worker_.stop(); }

  void limit_dials_under_way(size_t most) { balancer_.limit_dials_under_way(most); }  // Before it grows.
  void grow_to(size_t count);
  void restart_games(int times);
  void churn(size_t changes_a_second);  // Of the player counts, each agent's in turn.
  void yield_cores();  // From now on it runs only when nothing else would, which is how other machines look from here.
  int64_t changes() const { return changes_; }
  Json testimony();  // What its games have seen, for an Audit.

 private:
  struct Game {
    explicit Game(Scheduler& scheduler) : match_ends(scheduler) {}
    std::unique_ptr<test::ModelAgent> agent;
    AllocationId match;
    Timer match_ends;
  };

  void add(size_t number);
  void play(Game& game, const std::string& id);
  void on_its_thread(const Task& task);

  io::Worker worker_;
  Balancer balancer_;
  std::string name_;
  std::deque<Game> games_;
  std::set<AllocationId> played_;  // Those with a length, but for any that were ended from outside.
  std::vector<std::string> oversold_;
  std::vector<std::string> stopped_in_use_;
  Timer churning_{worker_.loop()};
  std::atomic<int64_t> changes_ = 0;
};

double seconds_until_ready(const std::string& port, int64_t count);

// A Discovery whose agents have all connected.
class Fleet {
 public:
  explicit Fleet(int64_t agents, const Words& flags = {}, const std::string& store = "");

  const std::string& port() const { return port_; }
  double health_rate() const;
  double rss_mib() const { return discovery_.rss_kib() / 1024; }

  double allocation_rate(const std::function<Json()>& context = [] { return Json(); }) const;
  double allocations_p99() { return audit_.p99(port_); }
  void check_promises();  // For the allocations of allocations_p99().

 private:
  std::string port_ = free_port();
  Child discovery_;
  Swarm swarm_{{port_}};
  Audit audit_;
};

}  // namespace fleet::bench
