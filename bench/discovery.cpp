// One Discovery with thousands of agents.
//
// The profile of allocate-and-end is flat: a fifth is the kernel, a sixth each SQLite and JSON, and an eighth malloc. A
// higher rate needs fewer commits or messages, and not faster ones.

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
    Swarm swarm({port});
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
  const auto compare = [&](const Row& blank, const Fleet& subject, const std::function<double()>& baseline) {
    Row row = blank;
    std::tie(row.value, row.baseline) = median_round(7, [&] { return subject.allocation_rate(); }, baseline);
    report(row);
  };
  compare({"Allocate and end, 1,000 servers, SQLite", "/s", 0, 0, "its GET /health"}, small,
          [&] { return small.health_rate(); });
  const auto on_small = [&] { return small.allocation_rate(); };
  {
    const Redis redis;
    compare({"The same on Redis", "/s", 0, 0, "on SQLite", {ratio_at_least, 0.7}}, Fleet(kAgents / 10, {}, redis.url),
            on_small);
  }
  compare({"The same with 10,000 servers", "/s", 0, 0, "1,000 servers", {ratio_at_least, 0.7}}, Fleet(kAgents),
          on_small);
}

}  // namespace fleet::bench
