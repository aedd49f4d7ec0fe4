// Two instances on Redis, while players come and go on every server.

#include <thread>

#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr int64_t kAgentsOfEach = 5000;
constexpr size_t kChangesOfEach = 10'000;  // A second.

struct Instance {
  Instance(const std::string& redis_port, const std::string& name)
      : discovery({program("fleet-discovery"), "--listen", "127.0.0.1:" + port, "--store",
                   "redis://127.0.0.1:" + redis_port}),
        swarm(port, nullptr, name) {}

  void await_health() const {
    Http http(port);
    for (http.send(Http::request("GET", "/health")); http.receive_any().first != 200;
         http.send(Http::request("GET", "/health"))) {
      std::this_thread::sleep_for(100ms);
    }
  }

  double lag_seconds() const {
    constexpr std::string_view kSample = "\nfleet_discovery_status_lag_seconds ";
    const std::string metrics = Http(port).call(Http::request("GET", "/metrics"));
    return std::stod(metrics.substr(metrics.find(kSample) + kSample.size()));
  }

  std::string port = free_port();
  Child discovery;
  Swarm swarm;
};

}  // namespace

void measure_churn() {
  using enum Target::Kind;
  const std::string redis_port = free_port();
  const Child redis({"redis-server", "--port", redis_port, "--bind", "127.0.0.1", "--save", "", "--logfile",
                     "/dev/null", "--dir", scratch()});
  Instance near(redis_port, "near");
  Instance far(redis_port, "far");
  const std::array instances = {&near, &far};
  for (const Instance* one : instances) one->await_health();
  for (Instance* one : instances) one->swarm.grow_to(kAgentsOfEach);
  seconds_until_ready(near.port, 2 * kAgentsOfEach);
  for (Instance* one : instances) one->swarm.restart_games(10);
  seconds_until_ready(near.port, 2 * kAgentsOfEach);

  std::vector<double> rates;
  double lag = 0;
  double quiet_lag = 0;
  const auto [pressed, quiet] = median_round(
      3,
      [&] {
        for (Instance* one : instances) one->swarm.churn(kChangesOfEach);
        std::this_thread::sleep_for(3s);
        const auto start = Clock::now();
        const int64_t before = near.swarm.changes() + far.swarm.changes();
        const double p99 = allocations_p99(near.port);
        rates.push_back(static_cast<double>(near.swarm.changes() + far.swarm.changes() - before) * 1000 /
                        milliseconds_since(start));
        lag = std::max(lag, near.lag_seconds());
        for (Instance* one : instances) one->swarm.churn(0);
        return p99;
      },
      [&] {
        std::this_thread::sleep_for(5s);
        quiet_lag = std::max(quiet_lag, near.lag_seconds());
        return allocations_p99(near.port);
      });
  report({"Changes of count on 10,000 servers, two instances, Redis",
          "/s",
          median(rates),
          2 * kChangesOfEach,
          "asked for",
          {ratio_at_least, 0.99}});
  report({"An allocation's p99 meanwhile", "ms", pressed, quiet, "in quiet", {ratio_at_most, 5}});
  report({"How late the other instance's counts are", "s", lag, quiet_lag, "in quiet"});
}

}  // namespace fleet::bench
