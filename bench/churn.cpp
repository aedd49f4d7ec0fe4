// Two instances on Redis, while players come and go on every server.
//
// Changes begin after ten restarts of each game, and half of the agents are on the other instance. Figures are the
// median of 3 rounds. The instances, Redis and the agents share the cores, so a second set has the agents yield them.

#include <thread>

#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr int64_t kAgentsOfEach = 5000;
constexpr int64_t kSteadyOfBoth = 100;
constexpr size_t kChangesOfEach = 10'000;  // A second.

struct Instance {
  Instance(const Redis& redis, const std::string& name)
      : discovery(discovery_command(port, redis.url)), swarm({port}, nullptr, name) {}

  double lag_seconds() const {
    constexpr std::string_view kSample = "\nfleet_discovery_status_lag_seconds ";
    const std::string metrics = Http(port).call(Http::request("GET", "/metrics"));
    return std::stod(metrics.substr(metrics.find(kSample) + kSample.size()));
  }

  std::string port = free_port();
  Child discovery;
  Swarm swarm;
};

void measure_rounds(Instance& near, Instance& far, Audit& audit, const std::string& what) {
  using enum Target::Kind;
  const auto set_churn = [&](size_t changes) {
    for (Instance* one : {&near, &far}) one->swarm.churn(changes);
  };
  const auto changes = [&] { return static_cast<double>(near.swarm.changes() + far.swarm.changes()); };
  std::vector<double> rates;
  double lag = 0;
  double quiet_lag = 0;
  const auto [pressed, quiet] = median_round(
      3,
      [&] {
        set_churn(kChangesOfEach);
        std::this_thread::sleep_for(3s);
        const auto start = Clock::now();
        const double before = changes();
        const double p99 = audit.p99(near.port);
        rates.push_back((changes() - before) * 1000 / milliseconds_since(start));
        lag = std::max(lag, near.lag_seconds());
        set_churn(0);
        return p99;
      },
      [&] {
        std::this_thread::sleep_for(5s);
        quiet_lag = std::max(quiet_lag, near.lag_seconds());
        return audit.p99(near.port);
      });
  report({what, "/s", median(rates), 2 * kChangesOfEach, "asked for", {ratio_at_least, 0.99}});
  report({"An allocation's p99 meanwhile", "ms", pressed, quiet, "in quiet", {ratio_at_most, 5}});
  report({"How late the other instance's counts are", "s", lag, quiet_lag, "in quiet"});
}

}  // namespace

void measure_churn() {
  const Redis redis;
  Instance near(redis, "near");
  Instance far(redis, "far");
  const std::array instances = {&near, &far};
  for (const Instance* one : instances) await_health(Http(one->port).source());
  for (Instance* one : instances) one->swarm.grow_to(kAgentsOfEach);
  seconds_until_ready(near.port, 2 * kAgentsOfEach);
  for (Instance* one : instances) one->swarm.restart_games(10);
  Swarm steady({near.port, far.port}, nullptr, Swarm::kSteady);
  steady.grow_to(kSteadyOfBoth);
  seconds_until_ready(near.port, (2 * kAgentsOfEach) + kSteadyOfBoth);

  Audit audit(Swarm::kSteady);
  measure_rounds(near, far, audit, "Changes of count on 10,000 servers, two instances, Redis");
  for (Instance* one : instances) one->swarm.yield_cores();
  measure_rounds(near, far, audit, "The same, from agents that yield the cores");
  audit.check(Http(far.port).source(), {steady.testimony(), near.swarm.testimony(), far.swarm.testimony()});
}

}  // namespace fleet::bench
