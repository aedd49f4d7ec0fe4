// What allocations cost while they wait for a server.
//
// They wait for 3 s, with no node. The figure is the median of 3 rounds.

#include <deque>
#include <thread>

#include "tools.h"

namespace fleet::bench {

namespace {

constexpr int kWaitedDeployments = 50;
constexpr int kWaitedLocations = 20;

void deploy_everywhere(Http& http) {
  Json locations = Json::object();
  for (int location = 0; location < kWaitedLocations; ++location) locations.add(cat("zone-", location), Json::object());
  for (int number = 0; number < kWaitedDeployments; ++number) {
    const Json file{{"name", cat("game-", number)},
                    {"version", "1"},
                    {"command", Json::array().push("game")},
                    {"locations", locations},
                    {"scale", {{"ready", 0}, {"max", 10}}}};
    http.call(Http::request("PUT", cat("/v1/apps/dev/deployments/game-", number), file.dump()));
  }
}

// Every other one names a pool of its own, and the rest would take any.
std::string waiting_allocation(int number) {
  Json body{{"idempotencyKey", cat("waiting-", number)}, {"claims", {{"sessions", 1}}}, {"waitMs", 3000}};
  if (const int pool = number / 2; number % 2 == 0) {
    const Json meta{{"deployment", cat("game-", pool % kWaitedDeployments)},
                    {"location", cat("zone-", pool / kWaitedDeployments)}};
    body.add("filters", {{"meta", meta}});
  }
  return Http::request("POST", "/v1/apps/dev/allocations", body.dump());
}

// From the first call to the last refusal. No node has joined, so each waits for all of its time.
double processor_seconds_for(int allocations) {
  const std::string port = free_port();
  const Child discovery(discovery_command(port));
  Http operators(port);
  await_health(operators.source());
  deploy_everywhere(operators);
  std::deque<Http> callers;
  for (int number = 0; number < allocations; ++number) callers.emplace_back(port);
  std::this_thread::sleep_for(500ms);

  const double before = discovery.cpu_seconds();
  for (int number = 0; number < allocations; ++number) {
    callers[number].send(waiting_allocation(number));
    std::this_thread::sleep_for(1ms);
  }
  for (Http& caller : callers) {
    if (caller.receive_any().first != 409) give_up("an allocation did not wait for its refusal");
  }
  return discovery.cpu_seconds() - before;
}

}  // namespace

void measure_waiting() {
  Row row{.what = "Processor time for 1,000 allocations that wait, among 1,000 pools",
          .unit = "s",
          .baseline_is = "100 allocations",
          .target = {Target::Kind::ratio_at_most, 15}};
  std::tie(row.value, row.baseline) =
      median_round(3, [] { return processor_seconds_for(1000); }, [] { return processor_seconds_for(100); });
  report(row);
}

}  // namespace fleet::bench
