#include <gtest/gtest.h>

#include "service/planner/forecast.h"
#include "service/planner_fixture.h"
#include "support/traffic_trial.h"

namespace fleet::planner {
namespace {

constexpr auto kAuto = R"("ready": "auto")";

// A forecast that has watched nothing happen for an hour.
struct Watched {
  Watched() {
    pass(0s);
    pass(1h);
  }
  void pass(Millis time, int64_t waiting = 0) { forecast.update(traffic, waiting, 0, now += time); }
  void take(int64_t times, double room = 1) {
    while (times-- > 0) traffic = traffic + Traffic::of_take(room);
  }
  void take_each_second(Seconds length, double room = 1) {
    for (; length > 0s; --length) {
      take(1, room);
      pass(1s);
    }
  }
  AutoBuffer buffer(double goal = 99) const { return forecast.buffer(60s, goal); }

  Time now{1'790'000'000s};
  Traffic traffic;
  Forecast forecast;
};

TEST(Forecast, HoldsWhatArrivesInAStartTimeAndAMarginThatGrowsWithItsGoal) {
  Watched pool;
  EXPECT_EQ(pool.buffer().room, 1);
  pool.take_each_second(12h);
  // A Poisson variable with a mean of 60 reaches 61 less than half of the time, and 80 less than once in 100.
  EXPECT_EQ(pool.buffer(50).room, 61);
  EXPECT_EQ(pool.buffer(99).room, 80);
  EXPECT_GT(pool.buffer(99.99).room, 90);
}

TEST(Forecast, CountsRoomInTakesOfTheUsualSize) {
  Watched pool;
  pool.take_each_second(12h, 10);
  EXPECT_NEAR(static_cast<double>(pool.buffer().room), 800, 5);
}

TEST(Forecast, FallsToOneOnceNothingComes) {
  Watched pool;
  pool.take_each_second(1h);
  pool.pass(5min);
  EXPECT_LT(pool.buffer().room, 10);
  pool.pass(24h);
  EXPECT_EQ(pool.buffer().room, 1);
}

TEST(Forecast, CountsAMatchThatWaitedOnceWhicheverWordComesFirst) {
  for (const bool take_is_first : {false, true}) {
    Watched pool;
    pool.pass(0s, 100);
    pool.pass(60s, 100);
    const double rate = pool.buffer().takes_per_second;
    if (take_is_first) pool.take(100);
    pool.pass(0s, take_is_first ? 100 : 0);
    if (!take_is_first) pool.take(100);
    pool.pass(0s);
    EXPECT_EQ(pool.buffer().takes_per_second, rate);
  }
}

TEST(Forecast, CountsNoMatchAgainThatVanishesForAMoment) {
  Watched pool;
  pool.pass(0s, 100);
  pool.pass(10min, 100);
  const int64_t room = pool.buffer().room;
  pool.pass(0s, 0);
  pool.pass(1s, 100);
  EXPECT_LE(pool.buffer().room, room);
}

TEST(Forecast, CountsNoMatchThatWaitedBeforeItBeganToLook) {
  Forecast forecast;
  forecast.update({}, 0, 0, Time(1h));
  forecast.update({}, 100, 0, Time(1h + 1s));
  EXPECT_EQ(forecast.buffer(60s, 99).room, 1);
}

TEST(Forecast, ForgetsACounterThatOnceJumped) {
  Watched pool;
  pool.take(1, 10'000);
  pool.pass(0s);
  pool.pass(48h);
  pool.take_each_second(12h);
  EXPECT_EQ(pool.buffer().room, 80);
}

TEST(Forecast, IsNotBlindedByMatchesThatGaveUp) {
  Watched pool;
  pool.pass(0s, 100);
  pool.pass(60s, 0);
  pool.pass(24h);
  pool.take_each_second(60s);
  EXPECT_GE(pool.buffer().room, 60);
}

TEST(Forecast, OneBurstAsksForAtMostTenTimesItsSize) {
  for (const Seconds start_time : {1s, 15s, 16s, 60s, 64s, 256s, 1000s}) {
    Watched pool;
    pool.take(100);
    pool.pass(0s);
    EXPECT_LE(pool.forecast.buffer(start_time, 99).room, 1000) << start_time.count();
  }
}

// Matches wait in bunches, so it takes a few thousand to tell 99 in 100 from 98.
TEST(AutoBuffer, MeetsItsGoalWhileTrafficGrowsWhetherOrNotGamesRestart) {
  TrafficTrial trial{.matches_per_second = [](double hour) { return 0.02 + (hour / 8); },
                     .length = 2h,
                     .start_time = 45s,
                     .match_length = 1min};
  EXPECT_LT(trial.run(R"("ready": 1, "downAfterSeconds": 0)").no_wait_percent(), 90);
  for (const bool restarts : {true, false}) {
    trial.restarts = restarts;
    TrafficTrial::Outcome all;
    for (trial.seed = 2; trial.seed <= 4; ++trial.seed) {
      const TrafficTrial::Outcome one = trial.run(kAuto);
      all.matches += one.matches;
      all.waited += one.waited;
    }
    EXPECT_GE(all.no_wait_percent(), 99) << restarts;
  }
}

TEST(AutoBuffer, KeepsFewerIdleWhereUsedServersAreReadyAgainAtOnce) {
  TrafficTrial trial{.matches_per_second = [](double) { return 0.3; }, .length = 1h, .match_length = 1min};
  const double restarting = trial.run(kAuto).idle_hours;
  trial.restarts = false;
  EXPECT_LT(trial.run(kAuto).idle_hours, restarting * 0.8);
}

TEST(AutoBuffer, TakesNoMatchThatItFindsRunningForAnArrival) {
  Fixture fixture;
  fixture.add_node("n", 100);
  fixture.deploy(R"({"scale": {"ready": "auto"}})");
  fixture.plan();
  fixture.add_servers(40, "n", 1);
  EXPECT_EQ(fixture.plan()
                .statuses.at("game")
                .locations.at("")
                .forecast.value_or(AutoBuffer{.takes_per_second = 1})
                .takes_per_second,
            0);
}

// One server of a game that starts in a minute, whose buffer is room for players.
struct ByPlayers : Fixture {
  ByPlayers() {
    add_node("n", 100);
    deploy(R"({"scale": {"ready": "auto", "counter": "players"}})");
    fleet.set_launch(
        id, Launch{.role = {id, "game", 1}, .node = wire::NodeId("n"), .has_worked = true, .start_time = 60s}, now);
    has(0);
  }
  void has(int64_t players, wire::State state = wire::State::ready) {
    const service::Server server{.status = {.lifecycle = {state},
                                            .in_use = players > 0,
                                            .counters = {{"players", {players, INT64_MAX, INT64_MAX - players}}}},
                                 .rotation_since = now};
    fleet.set_server(id, &server, now);
  }
  const Traffic& traffic() const { return fleet.groups().at("game").traffic.at(""); }

  const ServerId id{"one"};
};

TEST(AutoBuffer, CountsOnRoomThatPlayersLeaveOnlyIfItsGameDoesNotThenRestart) {
  ByPlayers game;
  game.has(4);
  game.has(0);
  game.has(0, wire::State::draining);
  game.now += 60s;
  game.has(0);
  game.has(4);
  EXPECT_EQ(game.traffic().saved, 0);
  game.has(1);
  game.has(3);
  EXPECT_EQ(game.traffic().saved, 2 * 60);
}

TEST(AutoBuffer, CountsAWildRiseOfItsCounterAsALargeOne) {
  ByPlayers game;
  game.has(INT64_MAX);
  EXPECT_EQ(game.traffic().amount, 10'000);
}

TEST(AutoBuffer, TakesNoChangeOfItsCounterForAnArrival) {
  ByPlayers game;
  game.has(4);
  game.deploy(R"({"scale": {"ready": "auto", "counter": "seats"}})");
  game.has(4);
  game.deploy(R"({"scale": {"ready": "auto", "counter": "players"}})");
  game.has(4);
  EXPECT_EQ(game.traffic().amount, 4);
}

TEST(AutoBuffer, CountsNoDownloadAsStartTime) {
  Fixture fixture;
  fixture.add_node("n", 100);
  fixture.deploy(R"({"scale": {"ready": "auto"}})");
  const Launch launch{.role = {ServerId("a"), "game", 1},
                      .id = wire::LaunchId("l"),
                      .node = wire::NodeId("n"),
                      .created_at = fixture.now};
  fixture.fleet.set_launch(launch.role.server, launch, fixture.now);
  fixture.nodes["n"].occupied["s1"] = {.state = wire::SlotState::running, .launch = launch.id};
  fixture.fleet.set_node(launch.node, fixture.nodes["n"], kNever, fixture.now += 5min);
  const service::Server server{.status = {.lifecycle = {wire::State::ready}, .in_use = true},
                               .rotation_since = fixture.now += 7s};
  fixture.fleet.set_server(launch.role.server, &server, fixture.now);
  fixture.commit(fixture.plan());
  EXPECT_EQ(fixture.fleet.groups().at("game").start_times.usual(), 7s);
}

TEST(AutoBuffer, HasTheSameFloorAsAShare) {
  for (const auto& [ready, starts] : {std::pair{R"("auto")", 5}, {R"("10%")", 5}, {"2", 2}}) {
    Fixture fixture;
    fixture.add_node("n", 100);
    fixture.deploy(cat(R"({"scale": {"minReady": 5, "ready": )", ready, "}}"));
    EXPECT_EQ(fixture.plan().starts.size(), starts) << ready;
  }
}

}  // namespace
}  // namespace fleet::planner
