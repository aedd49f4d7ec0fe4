#include "swarm.h"

#include <future>
#include <thread>

namespace fleet::bench {

namespace {

Words with_flags(Words command, const Words& flags) {
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

std::string next_allocation(const Json& context = {}) {
  static int64_t keys = 0;
  return Http::request(
      "POST", "/v1/apps/dev/allocations",
      Json{{"idempotencyKey", cat(++keys)}, {"claims", {{"sessions", 1}}}, {"context", context}}.dump());
}

}  // namespace

Swarm::Swarm(const std::string& port, const net::TlsContext& tls, std::string name)
    : dial_{*parse_url(cat(tls ? "https" : "http", "://127.0.0.1:", port, wire::kSocketPath)),
            tls,
            {{"Authorization", cat("Bearer ", kToken)},
             {std::string(wire::kProtocolHeader), std::string(wire::kProtocolVersion)}},
            wire::kMaxFrameToAgent,
            discovery::Dialler::kUpgradeTimeout},
      name_(std::move(name)) {}

void Swarm::restart_games(int times) {
  for (int round = 0; round < times; ++round) {
    for (const auto& agent : agents_) {
      std::promise<void> done;
      worker_.loop().post([&] {
        agent->step([](session::Server& game) { std::ignore = game.recycle_now(); });
        done.set_value();
      });
      done.get_future().wait();
    }
  }
}

void Swarm::churn(size_t changes_a_second) {
  worker_.loop().post([this, changes_a_second] {
    const auto change_some = [this, changes_a_second, start = Clock::now(), first = changes_.load()] {
      const auto owed =
          first + static_cast<int64_t>(milliseconds_since(start) * static_cast<double>(changes_a_second) / 1000);
      for (int count = 0; count < 100 && changes_ < owed; ++count) {
        const auto [round, number] = std::div(changes_++, std::ssize(agents_));
        agents_[number]->step([players = 1 + (round % 2)](session::Server& game) { game.counted_players(players); });
      }
    };
    changes_a_second > 0 ? churning_.every(1ms, change_some) : churning_.cancel();
  });
}

void Swarm::grow_to(size_t count) {
  worker_.loop().post([this, count] {
    for (int added = 0; added < 20 && agents_.size() < count; ++added) add(agents_.size());
    if (agents_.size() < count) grow_to(count);
  });
}

void Swarm::add(size_t number) {
  const auto play = [this, number] {
    test::ModelAgent& agent = *agents_[number];
    if (!agent.server().ledger().sessions().empty()) {
      agent.step([](session::Server& game) { game.end_session(game.last_session()); });
    }
  };
  const auto dial = [this](const auto& done) { net::dial_websocket(worker_.loop(), dial_, done); };
  agents_.push_back(std::make_unique<test::ModelAgent>(
      worker_.loop(), cat(name_, "-", number), config::Config(), std::hash<std::string>()(name_) + number,
      test::ModelAgent::Hooks{dial, play}, wire::Meta{{"location", cat("zone-", number % 8)}}));
}

double seconds_until_ready(const std::string& port, int64_t count) {
  const auto start = Clock::now();
  while ((*Json::parse(Http(port).call(Http::request("GET", "/v1/apps/dev/fleet-state?limit=0"))))["counts"]["ready"]
             .integer() < count) {
    if (milliseconds_since(start) > 120'000) give_up("the agents did not all connect");
    std::this_thread::sleep_for(100ms);
  }
  return milliseconds_since(start) / 1000;
}

Fleet::Fleet(int64_t agents, const Words& flags) : discovery_(with_flags(discovery_command(port_), flags)) {
  Http(port_).call(Http::request("GET", "/health"));
  swarm_.grow_to(agents);
  seconds_until_ready(port_, agents);
}

double Fleet::health_rate() const {
  return rate_of(port_, 64, 1s, [] { return Http::request("GET", "/health"); });
}

double allocations_p99(const std::string& port) {
  Http http(port);
  std::vector<double> samples;
  for (const auto until = Clock::now() + 10s; samples.size() < 1000 && Clock::now() < until;) {
    const std::string request = next_allocation();
    samples.push_back(milliseconds_of([&] { http.call(request); }));
    std::this_thread::sleep_for(3ms);
  }
  return quantile(samples, 0.99);
}

double Fleet::allocation_rate(const std::function<Json()>& context) const {
  return rate_of(port_, 64, 1500ms, [&] { return next_allocation(context()); });
}

}  // namespace fleet::bench
