// The link's timers, on a clock that the test turns.

#include <gtest/gtest.h>

#include "base/text.h"
#include "discovery/log_feed.h"
#include "support/model_agent.h"
#include "support/wire.h"

namespace fleet::discovery {

namespace {

struct Linked : ::testing::Test {
  test::World world;
  test::Process process{world};
  std::vector<Time> dials;
  int refusal = 0;
  std::shared_ptr<test::Wire> wire;
  std::unique_ptr<MessageSocket> discovery;
  std::vector<Json> frames;
  std::string closed;
  test::ModelAgent agent{
      process, "gs-1", {}, 1, {.dial = [this](const auto& done) { process.post([this, done] { answer(done); }); }}};

  void answer(const std::function<void(Dialled)>& done) {
    dials.push_back(world.now());
    if (refusal != 0) return done({.status = refusal});
    wire = std::make_shared<test::Wire>(world, [] { return 0ms; });
    discovery = wire->end(1);
    discovery->start({[this](std::string_view text) { frames.push_back(*Json::parse(text)); }, [](bool) {},
                      [this](uint16_t code, const std::string& reason) { closed = cat(code, " ", reason); }});
    done({wire->end(0)});
  }

  void welcome() {
    world.run_for(0ms);
    discovery->send(R"({"type": "welcome"})");
    world.run_for(0ms);
    frames.clear();
  }
};

TEST_F(Linked, RedialsDoubleWithJitterUpToThirtySecondsAndStartOverAfterAWelcome) {
  refusal = 503;
  world.run_for(5min);
  ASSERT_GT(dials.size(), 12);
  Millis usual = 250ms;
  for (size_t i = 1; i < dials.size(); ++i, usual = std::min<Millis>(usual * 2, 30s)) {
    EXPECT_GE(dials[i] - dials[i - 1], usual * 3 / 4 - 1ms);
    EXPECT_LE(dials[i] - dials[i - 1], usual * 5 / 4);
  }
  refusal = 0;
  while (!discovery) world.run_for(1s);
  welcome();
  dials.clear();
  discovery.reset();
  world.run_for(313ms);
  EXPECT_EQ(dials.size(), 1);
}

TEST_F(Linked, ABadTokenIsTriedEachMinuteAndAnotherVersionNeverAgain) {
  refusal = 403;
  world.run_for(179s);
  EXPECT_EQ(dials.size(), 3);
  refusal = 426;
  world.run_for(24h);
  EXPECT_EQ(dials.size(), 4);
}

TEST_F(Linked, NothingFollowsHelloUntilWelcomeWhichHasFifteenSeconds) {
  world.run_for(1s);
  agent.end_game({1});
  world.run_for(13'999ms);
  EXPECT_EQ(cat(frames.size(), closed), "1");
  world.run_for(1ms);
  EXPECT_EQ(closed, "1000 welcome_timeout");
}

TEST_F(Linked, AnUnansweredPingIsNoticedWhenTheNextIsDue) {
  welcome();
  world.run_for(1h);
  wire->cut({false, false});
  world.run_for(29'999ms);
  EXPECT_TRUE(agent.link.online());
  world.run_for(400ms);
  EXPECT_EQ(dials.size(), 2);
}

TEST_F(Linked, CountersAreReportedTenTimesASecondAndSessionsAtOnce) {
  welcome();
  for (int64_t count = 1; count <= 1000; ++count) {
    agent.step([&](session::Server& game) { std::ignore = game.patch_counter("players", {.capacity = count}); });
    world.run_for(1ms);
  }
  EXPECT_EQ(frames.size(), 10);
  EXPECT_EQ(frames.back()["status"]["counters"]["players"]["capacity"].integer(), 1000);
  agent.step(&session::Server::allocate_self);
  world.run_for(0ms);
  EXPECT_EQ(frames.back()["status"]["state"].text(), "in_session");
}

TEST_F(Linked, NoGameCanMakeItExceedDiscoverysBudget) {
  welcome();
  for (int turn = 0; turn < 20'000; ++turn) {
    agent.step(
        [&](session::Server& game) { turn % 2 == 0 ? game.allocate_self() : game.end_session(game.last_session()); });
    world.run_for(turn % 20 == 0 ? 1ms : 0ms);
  }
  world.run_for(10ms);
  EXPECT_LT(frames.size(), 1600);
  EXPECT_EQ(frames.back()["status"]["state"].text(), "ready");
}

TEST_F(Linked, TheLastSixtyFourExitsRideInHello) {
  refusal = 503;
  for (int code = 1; code <= 70; ++code) agent.link.report_exit({.code = code});
  world.run_for(1s);
  refusal = 0;
  world.run_for(5s);
  const Json::Array& exits = frames.front()["server_exits"].items();
  EXPECT_EQ(cat(exits.size(), " from ", exits.front()["exit_code"].integer()), "64 from 7");
}

TEST_F(Linked, AnExitThatADeadLinkSwallowedRidesInTheNextHelloAndOneThatWasReadDoesNot) {
  welcome();
  agent.link.report_exit({.code = 1});
  world.run_for(1s);
  wire->cut({false, false});
  agent.link.report_exit({.code = 2});
  frames.clear();
  world.run_for(31s);
  const Json::Array& exits = frames.at(0)["server_exits"].items();
  ASSERT_EQ(exits.size(), 1);
  EXPECT_EQ(exits.front()["exit_code"].integer(), 2);
}

TEST_F(Linked, AnExitBetweenHelloAndWelcomeIsToldOnce) {
  world.run_for(1s);
  agent.link.report_exit({.code = 1});
  discovery->send(R"({"type": "welcome"})");
  world.run_for(1s);
  EXPECT_EQ(std::ranges::count_if(frames, [](const Json& one) { return one["type"] == "server_exited"; }), 1);
  frames.clear();
  discovery.reset();
  world.run_for(1s);
  EXPECT_EQ(frames.at(0)["server_exits"].dump(), "[]");
}

TEST_F(Linked, ARequestThatCrossesShutdownIsRefusedAndASilentDiscoveryHoldsNothingUp) {
  welcome();
  bool gone = false;
  discovery->send(R"({"type": "recycle", "id": 1})");
  wire->stall(0, 1h);
  agent.link.say_goodbye("SIGTERM", [&] { gone = true; });
  world.run_for(2s);
  EXPECT_TRUE(gone);
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(cat(frames[0]["type"].text(), " ", frames[1]["error"]["code"].text()), "shutdown shutting_down");
}

TEST_F(Linked, ALogLeaseRunsOutAfterTwoMinutes) {
  welcome();
  LogFeed log(process, agent.link.dialler(), "server");
  log.watch("");
  for (const Millis wait : {119'000ms, 1000ms, 1000ms}) {
    world.run_for(wait);
    log.add("line", world.now());
  }
  world.run_for(1s);
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[1]["lines"].items().size(), 1);
}

}  // namespace

}  // namespace fleet::discovery
