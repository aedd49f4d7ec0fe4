// How a revision is judged, and which are kept.

#include <gtest/gtest.h>

#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

// Revision 1 is good, and revision 2 has just begun its trial with one server on the node `a`.
struct Trial : Fixture {
  explicit Trial(const std::string& rollout = "{}") {
    add_node("a", 8);
    deploy("{}");
    deploy(cat(R"({"version": "2", "rollout": )", rollout, "}"), false);
    add_servers(1, "a", 0, 2);
  }

  void restart_game(const wire::Exit& exit) {
    const service::Server server{
        .status = {.lifecycle = {wire::State::ready, wire::Reason::none}}, .exits = {exit}, .rotation_since = now};
    fleet.set_server(ServerId("a-1"), &server, now);
  }
  Stage stage_after(Millis wait) {
    now += wait;
    commit(plan());
    return deployment.stage;
  }
  void fail_games(int count, const std::string& node) {
    while (count-- > 0) add_ended(node, {.failure = "its game keeps exiting", .game_failed = true});
    commit(plan());
  }
};

TEST(Rollout, ATrialLastsTenSeconds) {
  Trial trial;
  EXPECT_EQ(trial.stage_after(9s), Stage::trial);
  EXPECT_EQ(trial.stage_after(1s), Stage::rolling);
}

TEST(Rollout, ATrialBeginsAgainWhenTheGameExitsWithNoMatch) {
  Trial trial;
  trial.now += 4s;
  trial.restart_game({.reason = wire::ExitReason::clean_exit});
  EXPECT_EQ(trial.stage_after(9s), Stage::trial);
  EXPECT_EQ(trial.stage_after(1s), Stage::rolling);
}

TEST(Rollout, ALongTrialGoesOnThroughTheEndOfAMatchAndPastTheReadyTimeout) {
  Trial trial(R"({"trialSeconds": 900})");
  EXPECT_EQ(trial.stage_after(800s), Stage::trial);
  trial.restart_game({.reason = wire::ExitReason::clean_exit, .sessions = {AllocationId("match")}});
  EXPECT_EQ(trial.stage_after(100s), Stage::rolling);
  EXPECT_EQ(trial.deployment.target, 2);
}

TEST(Rollout, FinishedMatchesDoNotShortenATrial) {
  Trial trial;
  trial.fleet.set_launch(ServerId("a-1"), std::nullopt, trial.now);
  trial.add_ended("a", {.matches = {.finished = 3}});
  EXPECT_EQ(trial.stage_after(9s), Stage::trial);
  EXPECT_EQ(trial.stage_after(1s), Stage::rolling);
}

// Revision 1 is good, and revision 2 has no server yet.
struct UnstartedTrial : Trial {
  UnstartedTrial() { fleet.set_launch(ServerId("a-1"), std::nullopt, now); }
};

TEST(Rollout, ATrialWithNowhereToRunWaitsAndSaysSo) {
  UnstartedTrial trial;
  trial.cut_off("a");
  EXPECT_EQ(trial.stage_after(1h), Stage::trial);
  EXPECT_TRUE(trial.plan().statuses.at("game").is_stalled);
}

TEST(Rollout, ATrialOutlastsAnyNumberOfRefusals) {
  UnstartedTrial trial;
  for (int attempt = 1; attempt < 20; ++attempt) {
    trial.add_ended("a", {.attempt = attempt, .failure = "the node refused it", .is_excused = true});
  }
  EXPECT_EQ(trial.stage_after(0s), Stage::trial);
}

TEST(Rollout, AGameThatIsNotReadyInTimeIsTriedOnOneMoreNode) {
  UnstartedTrial trial;
  trial.add_node("b", 8);
  trial.add_node("c", 8);
  const Launch hung{.failure = "it was not ready within 300 s", .game_failed = true, .timed_out = true};
  trial.add_ended("a", hung);
  trial.add_ended("a", hung);
  EXPECT_EQ(trial.stage_after(0s), Stage::trial);
  trial.add_ended("b", hung);
  trial.stage_after(0s);
  EXPECT_EQ(trial.deployment.why, hung.failure);
}

TEST(Rollout, MatchesThatCrashOnAFullDiskAreNotHeldAgainstIt) {
  Trial trial;
  trial.nodes["a"].status.unavailable = "the disk is full";
  trial.fleet.set_node(wire::NodeId("a"), trial.nodes["a"], kNever, trial.now);
  const service::Server server{.status = {.matches = {.crashed = 5}}, .rotation_since = trial.now};
  trial.fleet.set_server(ServerId("a-1"), &server, trial.now);
  trial.stage_after(0s);
  trial.stage_after(0s);
  EXPECT_EQ(trial.deployment.target, 2);
}

TEST(Rollout, GamesThatFailToStartAfterTheTrialTakeItBack) {
  Trial trial;
  trial.stage_after(10s);
  trial.now += 30min;
  trial.fail_games(2, "a");
  EXPECT_EQ(trial.deployment.target, 2);
  trial.fail_games(1, "a");
  EXPECT_EQ(trial.deployment.target, 1);
  EXPECT_EQ(trial.deployment.why, "it failed to start 3 times: its game keeps exiting");
}

TEST(Rollout, GamesThatFailOnOneMachineDoNotWhileItRunsOnAnother) {
  Trial trial;
  trial.stage_after(10s);
  trial.fail_games(20, "broken");
  EXPECT_EQ(trial.deployment.target, 2);
}

TEST(Rollout, NorDoTheyWhileThatOtherIsOutOfReach) {
  Trial trial;
  trial.stage_after(10s);
  trial.cut_off("a");
  trial.now += 5s;
  trial.fail_games(20, "broken");
  EXPECT_EQ(trial.deployment.target, 2);
}

TEST(Rollout, StartsThatANodeRefusesDoNot) {
  Trial trial;
  trial.stage_after(10s);
  for (int count = 0; count < 20; ++count) trial.add_ended("a", {.failure = "the node refused it"});
  trial.stage_after(0s);
  EXPECT_EQ(trial.deployment.target, 2);
}

TEST(Rollout, GamesThatFailAfterTheWatchDoNot) {
  Trial trial;
  trial.stage_after(10s);
  trial.now += 1h;
  trial.fail_games(3, "a");
  EXPECT_EQ(trial.deployment.target, 2);
}

TEST(Rollout, CrashesAreCountedOnceAndOutlastTheRecordsOfTheirLaunches) {
  Trial trial;
  trial.stage_after(10s);
  trial.stage_after(0s);
  const ServerId crashed = trial.add_ended("a", {.matches = {.crashed = 2}});
  for (int count = 0; count < 3; ++count) trial.stage_after(10s);
  EXPECT_EQ(trial.deployment.target, 2);

  trial.fleet.set_launch(crashed, std::nullopt, trial.now);
  trial.add_ended("a", {.matches = {.crashed = 1}});
  trial.stage_after(20min);
  EXPECT_EQ(trial.deployment.why, "3 of its 3 matches crashed");
}

TEST(Rollout, AWatchThatALaterDeployCutShortGoesOnAfterItsRollback) {
  Trial trial;
  trial.stage_after(10s);
  trial.add_ended("a", {.matches = {.crashed = 2}});
  trial.stage_after(1s);
  trial.deploy(R"({"version": "3"})", false);
  trial.now += 2h;
  ASSERT_TRUE(trial.deployment.roll_back("why", trial.now));
  trial.fleet.set_deployment("game", trial.deployment);
  trial.add_ended("a", {.matches = {.crashed = 1}});
  trial.stage_after(0s);
  EXPECT_EQ(trial.deployment.target, 1);
}

TEST(Rollout, TheLastFailureIsKeptWithARevisionThatWasRolledBack) {
  Trial trial;
  trial.add_ended("a", {.failure = "it exited", .last_lines = {"no such map"}});
  ASSERT_TRUE(trial.deployment.roll_back("why", trial.now));
  trial.fleet.set_deployment("game", trial.deployment);
  trial.stage_after(10s);
  EXPECT_EQ(trial.deployment.find(2)->track_record.last_failure.value().last_lines.at(0), "no such map");
}

TEST(Deployment, KeepsTenRevisionsAndAlwaysTheLastGoodOne) {
  Fixture fixture;
  fixture.deploy("{}");
  for (int version = 2; version <= 30; ++version) fixture.deploy(cat(R"({"version": ")", version, "\"}"), false);
  EXPECT_EQ(fixture.deployment.revisions.size(), 10);
  ASSERT_TRUE(fixture.deployment.roll_back("why", fixture.now));
  EXPECT_EQ(fixture.deployment.target, 1);
  EXPECT_EQ(to_json(*read_json(to_json(fixture.deployment), read_deployment)), to_json(fixture.deployment));
}

}  // namespace
}  // namespace fleet::planner
