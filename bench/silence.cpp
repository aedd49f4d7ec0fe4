// How long a fleet is without a server when the machine that has them all falls silent.

#include <csignal>
#include <fstream>

#include "operator.h"

namespace fleet::bench {

namespace {

constexpr int kServersOnTheMachine = 5;

// A node, and the agents that it has started.
class Machine {
 public:
  Machine(const std::string& url, const std::string& id, const std::string& ports)
      : node_({program("fleet-node"), "--discovery", url, "--node-id", id, "--state-dir", scratch() / id, "--slots",
               cat(kServersOnTheMachine), "--ports", ports}) {}
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() { signal(SIGKILL); }

  void signal(int number) const {
    node_.signal(SIGSTOP);
    std::ifstream children(cat("/proc/", node_.pid(), "/task/", node_.pid(), "/children"));
    for (pid_t agent = 0; children >> agent;) kill(agent, number);
    node_.signal(number);
  }

 private:
  Child node_;
};

double time_to_place_a_match(Operator& fleet) {
  const Json request{{"idempotencyKey", cat(Clock::now().time_since_epoch().count())},
                     {"claims", {{"sessions", 1}}},
                     {"waitMs", 30'000}};
  return milliseconds_of([&] { fleet.call("POST", "/v1/apps/dev/allocations", request); });
}

// With the machine silent, and before that.
std::pair<double, double> times_to_place_a_match(int round) {
  const std::string port = free_port();
  const std::string url = "http://127.0.0.1:" + port;
  const Child discovery(discovery_command(port));
  Operator fleet(port);
  const auto await_nodes = [&](size_t count) {
    fleet.await("/v1/apps/dev/nodes", [&](const Json& answer) { return answer["nodes"].items().size() == count; });
  };

  const Machine first(url, cat("first-", round), "30000-30099");
  await_nodes(1);
  fleet.call("PUT", kDeploymentPath,
             {{"name", "bench"},
              {"version", "1"},
              {"command", Json::array().push(program("example-game"))},
              {"config",
               {{"counters", Json::array().push({{"name", "sessions"}, {"capacity", 1}})},
                {"integration", {{"requireReady", true}}}}},
              {"scale", {{"min", kServersOnTheMachine}, {"max", kServersOnTheMachine}}}});
  fleet.await_ready(kServersOnTheMachine);
  fleet.await(kDeploymentPath, [](const Json& deployment) { return deployment["state"] == "complete"; });
  const Machine second(url, cat("second-", round), "30100-30199");
  await_nodes(2);

  const double before = time_to_place_a_match(fleet);
  first.signal(SIGSTOP);
  return {time_to_place_a_match(fleet), before};
}

}  // namespace

void measure_silent_machine() {
  std::pair<double, double> slowest;
  for (int round = 0; round < 3; ++round) slowest = std::max(slowest, times_to_place_a_match(round));
  report({"From a machine's silence to the next placed match",
          "ms",
          slowest.first,
          slowest.second,
          "before",
          {Target::Kind::at_most, 20'000}});
}

}  // namespace fleet::bench
