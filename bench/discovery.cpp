// One Discovery with thousands of agents.

#include "swarm.h"

namespace fleet::bench {

void measure_discovery() {
  using enum Target::Kind;
  constexpr int64_t kAgents = 10'000;
  {
    const std::string port = free_port();
    std::optional<Child> discovery(std::in_place, discovery_command(port));
    Http(port).call(Http::request("GET", "/health"));
    const double empty_kib = discovery->rss_kib();
    Swarm swarm(port);
    swarm.grow_to(kAgents);
    const double first_connection = seconds_until_ready(port, kAgents);
    report({"Discovery's memory for each of 10,000 agents",
            "KB",
            (discovery->rss_kib() - empty_kib) * 1.024 / kAgents,
            empty_kib * 1.024,
            "with none, in all",
            {at_most, 30}});
    discovery.emplace(discovery_command(port));
    report({"All 10,000 back after kill -9",
            "s",
            seconds_until_ready(port, kAgents),
            first_connection,
            "first connection",
            {at_most, 30}});
  }

  Fleet small(kAgents / 10);
  const double health_rate = small.health_rate();
  Fleet large(kAgents);
  const auto [of_large, of_small] =
      median_round(7, [&] { return large.allocation_rate(); }, [&] { return small.allocation_rate(); });
  report({"Allocate and end, 1,000 servers, SQLite", "/s", of_small, health_rate, "its GET /health", {at_least, 4000}});
  report({"The same with 10,000 servers", "/s", of_large, of_small, "1,000 servers", {ratio_at_least, 0.7}});
}

}  // namespace fleet::bench
