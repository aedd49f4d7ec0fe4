#include "swarm.h"

#include <sched.h>
#include <future>
#include <thread>

namespace fleet::bench {

namespace {

std::string next_allocation(const Json& context) {
  static int64_t keys = 0;
  return Http::request(
      "POST", "/v1/apps/dev/allocations",
      Json{{"idempotencyKey", cat(++keys)}, {"claims", {{"sessions", 1}}}, {"context", context}}.dump());
}

}  // namespace

Swarm::Swarm(const Words& ports, const net::TlsContext& tls, std::string name, const std::string& host)
    : balancer_(worker_.loop(), host, ports, tls), name_(std::move(name)) {}

void Swarm::on_its_thread(const Task& task) {
  std::promise<void> done;
  worker_.loop().post([&] {
    task();
    done.set_value();
  });
  done.get_future().wait();
}

void Swarm::restart_games(int times) {
  for (int round = 0; round < times; ++round) {
    for (const Game& game : games_) {
      on_its_thread([&] { game.agent->step([](session::Server& server) { std::ignore = server.recycle_now(); }); });
    }
  }
}

void Swarm::yield_cores() {
  on_its_thread([] {
    if (const sched_param none{}; sched_setscheduler(0, SCHED_IDLE, &none) != 0) give_up("cannot lower our priority");
  });
}

Json Swarm::testimony() {
  Json testimony;
  on_its_thread([&] {
    testimony = {{"played", Json::array_of(played_, [](const AllocationId& id) { return Json(id); })},
                 {"oversold", oversold_},
                 {"stoppedInUse", stopped_in_use_}};
  });
  return testimony;
}

void Swarm::churn(size_t changes_a_second) {
  worker_.loop().post([this, changes_a_second] {
    const auto change_some = [this, changes_a_second, start = Clock::now(), first = changes_.load()] {
      const auto owed =
          first + static_cast<int64_t>(milliseconds_since(start) * static_cast<double>(changes_a_second) / 1000);
      for (int count = 0; count < 100 && changes_ < owed; ++count) {
        const auto [round, number] = std::div(changes_++, std::ssize(games_));
        games_[number].agent->step(
            [players = 1 + (round % 2)](session::Server& game) { game.counted_players(players); });
      }
    };
    changes_a_second > 0 ? churning_.every(1ms, change_some) : churning_.cancel();
  });
}

void Swarm::grow_to(size_t count) {
  worker_.loop().post([this, count] {
    for (int added = 0; added < 20 && games_.size() < count; ++added) add(games_.size());
    if (games_.size() < count) grow_to(count);
  });
}

void Swarm::play(Game& game, const std::string& id) {
  const auto& sessions = game.agent->server().ledger().sessions();
  if (sessions.size() > 1) oversold_.push_back(id);
  if (!sessions.empty() && sessions.front().id == game.match) return;
  if (game.match_ends.armed()) played_.erase(game.match);
  game.match_ends.cancel();
  if (sessions.empty()) return;
  game.match = sessions.front().id;
  const auto end = [&game] {
    game.agent->step([](session::Server& server) { server.end_session(server.last_session()); });
  };
  const std::string& context = sessions.front().context.text;
  if (context.find("lastsMs") == std::string::npos) return end();
  played_.insert(game.match);
  game.match_ends.after(Millis((*Json::parse(context))["lastsMs"].integer()), end);
}

void Swarm::add(size_t number) {
  Game& game = games_.emplace_back(worker_.loop());
  const std::string id = cat(name_, "-", number);
  test::ModelAgent::Hooks hooks{.dial = [this](const auto& done) { balancer_.dial(done); },
                                .changed = [this, &game, id] { play(game, id); },
                                .stopping_game =
                                    [this, &game, id] {
                                      if (game.agent->server().ledger().use().in_use()) stopped_in_use_.push_back(id);
                                    }};
  game.agent = std::make_unique<test::ModelAgent>(
      worker_.loop(), id, config::Config(), std::hash<std::string>()(name_) + number, std::move(hooks),
      wire::Meta{{"location", name_ == kSteady ? name_ : cat("zone-", number % 8)}});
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

Fleet::Fleet(int64_t agents, const Words& flags, const std::string& store)
    : discovery_(joined(discovery_command(port_, store), flags)) {
  await_health(Http(port_).source());
  swarm_.grow_to(agents);
  seconds_until_ready(port_, agents);
}

double Fleet::health_rate() const {
  return rate_of(port_, 64, 1s, [] { return Http::request("GET", "/health"); });
}

void Fleet::check_promises() { audit_.check(Http(port_).source(), {swarm_.testimony()}); }

double Fleet::allocation_rate(const std::function<Json()>& context) const {
  return rate_of(port_, 64, 1500ms, [&] { return next_allocation(context()); });
}

}  // namespace fleet::bench
