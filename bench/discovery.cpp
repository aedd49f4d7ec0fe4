// One Discovery with thousands of agents: the real session core and link, in this process, over real sockets.

#include <future>
#include <list>
#include <thread>
#include "tools.h"

#include "io/worker.h"
#include "net/websocket.h"
#include "support/model_agent.h"

namespace fleet::bench {

namespace {

using enum Target::Kind;

// Each game ends its match as soon as it has it.
class Swarm {
 public:
  explicit Swarm(const std::string& port)
      : dial_{*parse_url(cat("http://127.0.0.1:", port, wire::kSocketPath)),
              nullptr,
              {{"Authorization", cat("Bearer ", kToken)},
               {std::string(wire::kProtocolHeader), std::string(wire::kProtocolVersion)}},
              wire::kMaxFrameToAgent,
              discovery::Dialler::kUpgradeTimeout} {}
  ~Swarm() { worker_.stop(); }

  void grow_to(size_t count) {
    worker_.loop().post([this, count] {
      for (int added = 0; added < 20 && agents_.size() < count; ++added) add(agents_.size());
      if (agents_.size() < count) grow_to(count);
    });
  }

 private:
  void add(size_t number) {
    const auto play = [this, number] {
      test::ModelAgent& agent = *agents_[number];
      if (!agent.server().ledger().sessions().empty()) {
        agent.step([](session::Server& game) { game.end_session(game.last_session()); });
      }
    };
    const auto dial = [this](const auto& done) { net::dial_websocket(worker_.loop(), dial_, done); };
    agents_.push_back(std::make_unique<test::ModelAgent>(worker_.loop(), cat("gs-", number), config::Config(),
                                                         number + 1, test::ModelAgent::Hooks{dial, play},
                                                         wire::Meta{{"location", cat("zone-", number % 8)}}));
  }

  io::Worker worker_;
  net::WebSocketDial dial_;
  std::vector<std::unique_ptr<test::ModelAgent>> agents_;
};

double seconds_until_ready(const std::string& port, int64_t count) {
  const auto start = Clock::now();
  while ((*Json::parse(Http(port).call(Http::request("GET", "/v1/apps/dev/fleet-state?limit=0"))))["counts"]["ready"]
             .integer() < count) {
    if (milliseconds_since(start) > 120'000) give_up("the agents did not all connect");
    std::this_thread::sleep_for(100ms);
  }
  return milliseconds_since(start) / 1000;
}

// A Discovery whose agents have all connected.
class Fleet {
 public:
  explicit Fleet(int64_t agents) {
    Http(port_).call(Http::request("GET", "/health"));
    swarm_.grow_to(agents);
    seconds_until_ready(port_, agents);
  }

  double health_rate() const {
    return rate_of(port_, 64, 1s, [] { return Http::request("GET", "/health"); });
  }
  double allocation_rate() {
    return rate_of(port_, 64, 1500ms, [this] {
      return Http::request("POST", "/v1/apps/dev/allocations",
                           Json{{"idempotencyKey", cat(++keys_)}, {"claims", {{"sessions", 1}}}}.dump());
    });
  }

 private:
  std::string port_ = free_port();
  Child discovery_{discovery_command(port_)};
  Swarm swarm_{port_};
  int64_t keys_ = 0;
};

}  // namespace

void measure_discovery() {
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
