// How long the largest jobs keep Discovery's loop from everyone else.
//
// The wait is that of a GET /health sent every 0.5 ms, the median of 5 rounds. It includes the machine's own
// scheduling.

#include <thread>

#include "tickets.h"

namespace fleet::bench {

namespace {

// A call that comes as a turn begins waits for all of it, so no turn was longer than this.
double longest_wait_during(const Fleet& fleet, const Task& job) {
  double longest = 0;
  Http http(fleet.port());
  const std::string check = Http::request("GET", "/health");
  http.call(check);
  std::jthread asking([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(500us)) {
      longest = std::max(longest, milliseconds_of([&] { http.call(check); }));
    }
  });
  job();
  asking.request_stop();
  asking.join();
  return longest;
}

}  // namespace

void measure_turns() {
  Fleet fleet(10'000);
  const auto rest = [] { std::this_thread::sleep_for(2s); };
  const auto in_quiet = [&] { return longest_wait_during(fleet, rest); };
  const double quiet = median({in_quiet(), in_quiet(), in_quiet(), in_quiet(), in_quiet()});
  const auto measure = [&](const std::string& during, const Task& job) {
    std::vector<double> rounds(5);
    for (double& round : rounds) round = longest_wait_during(fleet, job);
    report({"The longest wait for the loop, " + during,
            "ms",
            median(rounds),
            quiet,
            "in quiet",
            {Target::Kind::at_most, 25}});
  };

  measure("in a fleet-state of 10,000 servers",
          [&] { Http(fleet.port()).call(Http::request("GET", "/v1/apps/dev/fleet-state")); });
  measure("in a change of their config", [&, capacity = 10]() mutable {
    const Json change{{"agentConfig", {{"capacities", {{"players", ++capacity}}}}}};
    const Json answer = Http(fleet.port()).source()(Http::request("PATCH", "/api/fleets/dev", change.dump()));
    if (answer["servers"]["applied"] != 10'000) give_up("not all took the config: " + answer.dump());
    rest();
  });
  fill_queue(fleet);
  measure("with 100,000 tickets beside them", [] { std::this_thread::sleep_for(4s); });
  fleet.allocations_p99();
  fleet.check_promises();
}

}  // namespace fleet::bench
