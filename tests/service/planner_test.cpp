// The planner's rules, one plan at a time. The simulation has them over time, and under faults.

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/planner/plan.h"

namespace fleet::planner {
namespace {

DeploymentFile file_with(const std::string& keys) {
  const Json file =
      Json{{"name", "game"}, {"version", "1"}, {"command", Json::array().push("game")}}.merge(*Json::parse(keys));
  return *read_json(file, read_deployment_file);
}

struct Fixture {
  void deploy(const std::string& keys, bool releases = true) {
    deployment.apply(file_with(keys), now);
    if (releases) deployment.passed_trial(now);
    fleet.set_deployment("game", deployment);
  }

  void add_node(const std::string& id, int64_t slots, const std::string& location = "") {
    nodes[id] = {.location = location, .capacity = slots, .owner = "instance"};
    fleet.set_node(wire::NodeId(id), nodes[id], kNever, now);
  }

  // With players, it is in use.
  void add_servers(int64_t count, const std::string& node, int64_t players = 0, int64_t revision = 1) {
    while (count-- > 0) {
      const ServerId id(cat(node, "-", ++serial));
      const Launch launch{.role = {id, "game", revision},
                          .id = wire::LaunchId(id.str()),
                          .node = wire::NodeId(node),
                          .location = nodes[node].location,
                          .created_at = now,
                          .has_worked = true,
                          .up_since = now};
      const service::Server server{.status = {.lifecycle = {wire::State::ready, wire::Reason::none},
                                              .in_use = players > 0,
                                              .counters = {{"players", {players, 10, 10 - players}}}},
                                   .rotation_since = now};
      fleet.set_launch(id, launch, now);
      fleet.set_server(id, &server, now);
      nodes[node].occupied[id.str()] = {.state = wire::SlotState::running, .launch = launch.id};
    }
    fleet.set_node(wire::NodeId(node), nodes[node], kNever, now);
  }

  // Its node and its agents, from now on.
  void cut_off(const std::string& node) {
    const wire::NodeId id(node);
    fleet.set_node(id, nodes[node], now, now);
    for (const ServerId& one : fleet.find_node(id)->servers) {
      const service::Server server{.status = {.in_use = fleet.find(one)->report.in_use}, .hung_up_at = now};
      fleet.set_server(one, &server, now);
    }
  }

  // A launch of the target that has just ended.
  ServerId add_ended(const std::string& node, Launch launch) {
    const ServerId id(cat(node, "-", ++serial));
    launch.role = {id, "game", deployment.target};
    launch.id = wire::LaunchId(Random(serial).uuid());
    launch.node = wire::NodeId(node);
    launch.created_at = now;
    launch.ended_at = now;
    fleet.set_launch(id, launch, now);
    return id;
  }

  // But for its starts.
  void commit(const Plan& plan) {
    for (const auto& [id, launch] : plan.amended) fleet.set_launch(id, launch, now);
    for (const Deployment& next : plan.advanced) {
      fleet.set_deployment("game", deployment = *parse_deployment(to_json(next).dump()));
    }
    for (const Launch& launch : plan.counted) fleet.set_launch(launch.role.server, launch, now);
  }

  Plan plan(const matchmaker::Waiting& waiting = {}) { return planner::plan(fleet, waiting, memory, now); }

  Time now{1'790'000'000s};
  FleetState fleet;
  Deployment deployment;
  PlannerMemory memory;
  std::map<std::string, NodeRecord> nodes;
  int serial = 0;
};

int64_t count_withdrawn(const Plan& plan) {
  return std::ranges::count_if(plan.amended, [](const auto& one) { return one.second.withdrawn; });
}

TEST(Planner, WantsWhatIsInUsePlusTheBufferPlusWhatWaitsWithinMinAndMax) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    const int64_t min = random.between(0, 10);
    const int64_t max = random.between(min, 25);
    const int64_t ready = random.between(0, 8);
    const int64_t busy = random.between(0, 15);
    const int64_t idle = random.between(0, 12);
    const int64_t waiting = random.between(0, 4);
    Fixture fixture;
    fixture.deploy(
        cat(R"({"scale": {"downAfterSeconds": 0, "ready": )", ready, R"(, "min": )", min, R"(, "max": )", max, "}}"));
    fixture.add_node("a", 64);
    fixture.add_servers(busy, "a", 1);
    fixture.add_servers(idle, "a");

    const Plan plan = fixture.plan({{{"game", 1, ""}, waiting}});
    const int64_t wanted = std::clamp(busy + ready + waiting, min, max);
    EXPECT_EQ(busy + idle + std::ssize(plan.starts) - std::ssize(plan.dismissed), std::max(wanted, busy))
        << "round " << round;
    EXPECT_EQ(plan.statuses.at("game").locations.at("").wanted, wanted);
    for (const ServerId& id : plan.dismissed) EXPECT_FALSE(fixture.fleet.find(id)->report.in_use);
  }
}

TEST(Planner, AShareIsOfAllServersAndACounterIsRoom) {
  Fixture fixture;
  fixture.add_node("a", 64);
  fixture.deploy(R"({"scale": {"ready": "20%"}})");
  fixture.add_servers(8, "a", 7);
  EXPECT_EQ(fixture.plan().starts.size(), 2);

  Fixture rooms;
  rooms.add_node("a", 64);
  rooms.deploy(R"({"scale": {"ready": 45, "counter": "players"}})");
  rooms.add_servers(8, "a", 7);  // 24 seats are free, and a server brings 10.
  EXPECT_EQ(rooms.plan().starts.size(), 3);
}

TEST(Planner, FillsTheFullestNodeAndEmptiesTheEmptiestAfterTheWait) {
  Fixture fixture;
  fixture.add_node("empty", 4);
  fixture.add_node("full", 4);
  fixture.deploy(R"({"scale": {"ready": 6}})");
  fixture.add_servers(1, "empty");
  fixture.add_servers(3, "full");
  const Plan up = fixture.plan();
  ASSERT_EQ(up.starts.size(), 2);
  EXPECT_EQ(up.starts[0].node.str(), "full");
  EXPECT_EQ(up.starts[1].node.str(), "empty");

  fixture.deploy(R"({"scale": {"ready": 3, "downAfterSeconds": 100}})");
  EXPECT_EQ(fixture.plan().reconsider_at, fixture.now + 100s);
  fixture.now += 99s;
  EXPECT_TRUE(fixture.plan().dismissed.empty());
  fixture.now += 1s;
  EXPECT_EQ(fixture.plan().dismissed, std::set{ServerId("empty-1")});
}

TEST(Planner, StartsAServerWhereTheMatchWaits) {
  Fixture fixture;
  fixture.add_node("a", 4, "east");
  fixture.add_node("b", 4, "west");
  fixture.deploy(R"({"scale": {"ready": 1}})");
  fixture.add_servers(2, "a");
  const Plan plan = fixture.plan({{{"game", 1, "west"}, 1}});
  ASSERT_EQ(plan.starts.size(), 1);
  EXPECT_EQ(plan.starts[0].location, "west");
}

TEST(Planner, ARolloutSurgesAndOldServersGoOnlyAsNewOnesAreReady) {
  Fixture fixture;
  fixture.add_node("a", 64);
  fixture.deploy("{}");
  fixture.deploy(R"({"version": "2", "scale": {"ready": 8}, "rollout": {"surge": 2}})");
  fixture.add_servers(8, "a");
  fixture.add_servers(3, "a", 1);
  const Plan first = fixture.plan();
  EXPECT_EQ(first.starts.size(), 2);
  EXPECT_EQ(count_withdrawn(first), 0);

  fixture.add_servers(2, "a", 0, 2);
  const Plan second = fixture.plan();
  EXPECT_EQ(second.starts.size(), 2);
  EXPECT_EQ(count_withdrawn(second), 2 + 3);
}

TEST(Planner, WithNoRoomOneOldServerMakesWayAndAnIdleOneFirst) {
  for (const int64_t idle : {0, 2}) {
    Fixture fixture;
    fixture.add_node("a", 4);
    fixture.deploy("{}");
    fixture.add_servers(4 - idle, "a", 1);
    fixture.add_servers(idle, "a");
    fixture.deploy(R"({"version": "2", "scale": {"ready": 2}})", false);
    fixture.now += 1h;
    const Plan plan = fixture.plan();
    ASSERT_EQ(count_withdrawn(plan), 1);
    EXPECT_EQ(fixture.fleet.find(plan.amended.begin()->first)->report.in_use, idle == 0);
    EXPECT_TRUE(plan.advanced.empty()) << "the wait for room is not the new revision's fault";
  }
}

TEST(Planner, NobodyIsGivenUpOnForTheTimeThatDiscoveryWasAway) {
  Fixture fixture;
  fixture.add_node("a", 4);
  fixture.deploy("{}");
  fixture.add_servers(2, "a");
  const service::Server silent{.hung_up_at = fixture.now};
  fixture.fleet.set_server(ServerId("a-1"), &silent, fixture.now);
  fixture.fleet.set_server(ServerId("a-2"), nullptr, fixture.now);
  fixture.fleet.set_node(wire::NodeId("a"), fixture.nodes["a"], fixture.now, fixture.now);

  fixture.memory.disruptions.watching_since = fixture.now += 1h;
  EXPECT_TRUE(fixture.plan().amended.empty());
  fixture.now += kNodeKeptWhileAway;
  const Plan later = fixture.plan();
  EXPECT_TRUE(later.amended.at(ServerId("a-1")).withdrawn);
  EXPECT_EQ(later.amended.at(ServerId("a-2")).ended_at, fixture.now);
}

// Three servers, which is the max, on a machine that has just been cut off. An empty one is beside it.
struct SilentMachine : Fixture {
  SilentMachine() {
    add_node("silent", 4);
    add_node("spare", 4);
    deploy(R"({"scale": {"ready": 2, "max": 3}})");
    add_servers(1, "silent", 1);
    add_servers(2, "silent");
    cut_off("silent");
  }
};

TEST(Planner, WhatIsOutOfReachIsReplacedAfterAShortWaitWhateverTheMax) {
  SilentMachine fixture;
  EXPECT_TRUE(fixture.plan().starts.empty());
  EXPECT_EQ(fixture.plan().reconsider_at, fixture.now + 5s);
  fixture.now += 5s;
  const Plan plan = fixture.plan();
  ASSERT_EQ(plan.starts.size(), 2);
  EXPECT_EQ(plan.starts[0].node.str(), "spare");
  EXPECT_EQ(count_withdrawn(plan), 0) << "they may come back";
}

TEST(Planner, AgentsThatFreezeOnALivingMachineAreReplacedUpToTwiceTheMax) {
  Fixture fixture;
  fixture.add_node("a", 16);
  fixture.deploy(R"({"scale": {"ready": 2, "max": 2}})");
  for (const size_t successors : {2, 0}) {
    fixture.add_servers(2, "a");
    fixture.cut_off("a");
    fixture.fleet.set_node(wire::NodeId("a"), fixture.nodes["a"], kNever, fixture.now);
    fixture.now += 5s;
    EXPECT_EQ(fixture.plan().starts.size(), successors);
  }
}

TEST(Planner, WhatIsOutOfReachAndHasNowhereToGoIsMissing) {
  SilentMachine fixture;
  fixture.cut_off("spare");
  fixture.now += 5s;
  EXPECT_EQ(fixture.plan().statuses.at("game").locations.at("").missing, 2);
}

TEST(Planner, AfterADisruptionOfDiscoveryEverybodyHasTheTimeToRedial) {
  for (Time Disruptions::* disruption : {&Disruptions::watching_since, &Disruptions::instance_lost_at}) {
    SilentMachine fixture;
    fixture.memory.disruptions.*disruption = fixture.now;
    fixture.now += 39s;
    EXPECT_TRUE(fixture.plan().starts.empty());
    fixture.now += 1s;
    EXPECT_EQ(fixture.plan().starts.size(), 2);
  }
}

TEST(Planner, ASilenceThatBeginsAfterADisruptionGetsNoMoreTime) {
  SilentMachine fixture;
  fixture.memory.disruptions = {fixture.now - 2s, fixture.now - 6s};
  fixture.now += 5s;
  EXPECT_EQ(fixture.plan().starts.size(), 2);
}

TEST(Planner, WhatWasOutOfReachBeforeARestartStillIs) {
  SilentMachine fixture;
  fixture.now += 5s;
  fixture.commit(fixture.plan());
  fixture.memory = {.disruptions = {.watching_since = fixture.now}};
  EXPECT_EQ(fixture.plan().starts.size(), 2);
}

TEST(Planner, ARolloutIsCompleteWithoutTheOldServersThatAreOutOfReach) {
  SilentMachine fixture;
  fixture.deploy(R"({"version": "2", "scale": {"ready": 2, "max": 3}})");
  fixture.add_servers(2, "spare", 0, 2);
  EXPECT_TRUE(fixture.plan().advanced.empty());
  fixture.now += 5s;
  EXPECT_EQ(fixture.plan().advanced.at(0).stage, Stage::complete);
}

TEST(Planner, ANodeThatStaysAwayIsForgottenAndADrainedOneAfterADay) {
  Fixture fixture;
  for (const char* id : {"drained", "plain"}) {
    fixture.add_node(id, 4);
    fixture.cut_off(id);
  }
  fixture.fleet.set_draining(wire::NodeId("drained"), true, fixture.now);
  fixture.now += 10min;
  EXPECT_EQ(fixture.plan().forgotten, std::vector{wire::NodeId("plain")});
  fixture.now += 24h;
  EXPECT_EQ(fixture.plan().forgotten.size(), 2);
}

TEST(Planner, ANodeThatDoesNotShowALaunchGetsNoMoreUntilThatIsSettled) {
  Fixture fixture;
  fixture.add_node("mute", 8);
  fixture.add_node("spare", 8);
  fixture.deploy(R"({"scale": {"ready": 2}})");
  fixture.add_servers(1, "mute");
  Launch launch = fixture.plan().starts.at(0);
  launch.role.server = ServerId("unshown");
  fixture.fleet.set_launch(launch.role.server, launch, fixture.now);
  fixture.now += 5s;
  EXPECT_EQ(fixture.plan().starts.at(0).node.str(), "spare");
  fixture.fleet.set_launch(launch.role.server, std::nullopt, fixture.now);
  EXPECT_EQ(fixture.plan().starts.at(0).node.str(), "mute");
}

TEST(Planner, AnElasticPlaceHasRoomAgainOnceItShowsALaunch) {
  Fixture fixture;
  fixture.deploy(R"({"scale": {"ready": 5}})");
  const wire::NodeId id("elastic");
  fixture.fleet.set_place({.provider = "nodes", .id = id, .is_elastic = true, .capacity = {2}, .cut_off_at = kNever});
  const Launch launch{
      .role = {ServerId("a"), "game", 1}, .id = wire::LaunchId("l"), .node = id, .created_at = fixture.now};
  fixture.fleet.set_launch(launch.role.server, launch, fixture.now);
  EXPECT_EQ(fixture.plan().starts.size(), 1);

  fixture.fleet.set_observation(launch.role.server, launch.id, Observation{Observation::Phase::running}, fixture.now);
  EXPECT_EQ(fixture.plan().starts.size(), 2);

  fixture.fleet.set_observation(launch.role.server, launch.id, std::nullopt, fixture.now);
  EXPECT_EQ(count_withdrawn(fixture.plan()), 1) << "it has gone";
}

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

TEST(Rollout, TheLastFailureIsKeptWithARevisionThatWasRolledBack) {
  Trial trial;
  trial.add_ended("a", {.failure = "it exited", .last_lines = {"no such map"}});
  ASSERT_TRUE(trial.deployment.roll_back("why", trial.now));
  trial.fleet.set_deployment("game", trial.deployment);
  trial.stage_after(10s);
  EXPECT_EQ(trial.deployment.find(2)->track_record.last_failure.value().last_lines.at(0), "no such map");
}

// The deployments `game` and `zulu`, which has no server, and one node with three slots.
struct Neighbours : Fixture {
  explicit Neighbours(const std::string& scale) {
    add_node("a", 3);
    deploy(cat(R"({"scale": )", scale, "}"));
    Deployment zulu;
    zulu.apply(file_with(R"({"name": "zulu", "scale": {"ready": 0}})"), now);
    zulu.passed_trial(now);
    fleet.set_deployment("zulu", zulu);
  }

  Plan plan_after(Millis wait, int64_t games_waiting, int64_t zulus_waiting) {
    now += wait;
    return plan({{{"game", 1, ""}, games_waiting}, {{"zulu", 1, ""}, zulus_waiting}});
  }
};

std::string starts_of(const Plan& plan) {
  std::string initials;
  for (const Launch& start : plan.starts) initials += start.role.deployment.front();
  return initials;
}

TEST(Sharing, AWaitingMatchGetsAFreeSlotBeforeABufferDoes) {
  EXPECT_EQ(starts_of(Neighbours(R"({"ready": 3})").plan_after(0s, 0, 1)), "zgg");
}

TEST(Sharing, FreeSlotsGoToTheLongestWaits) {
  Neighbours fixture(R"({"ready": 0})");
  fixture.plan_after(0s, 0, 1);
  fixture.plan_after(1s, 1, 1);
  fixture.plan_after(1s, 1, 2);
  EXPECT_EQ(starts_of(fixture.plan_after(1s, 5, 2)), "zgz");
}

TEST(Sharing, OneSpareServerLeavesForEachWaitingMatch) {
  Neighbours fixture(R"({"ready": 3})");
  fixture.add_servers(3, "a");
  const Plan first = fixture.plan_after(0s, 0, 2);
  EXPECT_EQ(first.dismissed.size(), 2);
  EXPECT_EQ(first.offers.back().room, 3);
  fixture.commit(first);
  EXPECT_TRUE(fixture.plan_after(1s, 0, 2).dismissed.empty());
}

TEST(Sharing, ServersWithinTheMinAreNotSpare) {
  Neighbours fixture(R"({"ready": 3, "min": 2})");
  fixture.add_servers(3, "a");
  EXPECT_EQ(fixture.plan_after(0s, 0, 3).dismissed.size(), 1);
}

TEST(Sharing, AServerThatALongerWaitNeedsIsNotSpare) {
  Neighbours fixture(R"({"ready": 0})");
  fixture.add_servers(3, "a");
  fixture.plan_after(0s, 3, 0);
  EXPECT_TRUE(fixture.plan_after(1s, 3, 1).dismissed.empty());
}

TEST(Sharing, ADeploymentWithShorterWaitsGivesUpOneServerAtATimeAfterItsMatch) {
  Neighbours fixture(R"({"ready": 0})");
  fixture.add_servers(3, "a", 1);
  EXPECT_EQ(count_withdrawn(fixture.plan_after(0s, 0, 4)), 0) << "its servers will be idle by themselves";
  EXPECT_EQ(count_withdrawn(fixture.plan_after(4s, 1, 4)), 0) << "the waits are nearly alike";
  fixture.plan_after(1s, 2, 4);
  const Plan plan = fixture.plan_after(0s, 1, 4);
  EXPECT_EQ(count_withdrawn(plan), 1);
  fixture.commit(plan);
  EXPECT_EQ(count_withdrawn(fixture.plan_after(1s, 1, 4)), 0);
}

TEST(Sharing, ATrialGetsTheLastSlotBeforeAWaitingMatch) {
  Neighbours fixture("{}");
  fixture.add_servers(2, "a", 1);
  fixture.deploy(R"({"version": "2"})", false);
  const Plan plan = fixture.plan_after(0s, 1, 1);
  ASSERT_EQ(plan.starts.size(), 1);
  EXPECT_EQ(plan.starts[0].role.revision, 2);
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
