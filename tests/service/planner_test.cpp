// The planner's rules, one plan at a time. The simulation has them over time, and under faults.

#include <gtest/gtest.h>

#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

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

TEST(Planner, AServerIsNotLateForWhatAPausedInstanceHasNotPassedOn) {
  Fixture fixture;
  fixture.add_node("a", 4);
  fixture.deploy(R"({"scale": {"ready": 1}, "rollout": {"readyTimeoutSeconds": 15}})");
  fixture.add_servers(1, "a");
  service::Server booting{.status = {.lifecycle = {wire::State::draining, wire::Reason::booting}},
                          .rotation_since = fixture.now};
  fixture.fleet.set_server(ServerId("a-1"), &booting, fixture.now);

  booting.owner_back_at = fixture.now += 14s;
  fixture.fleet.set_server(ServerId("a-1"), &booting, fixture.now);
  fixture.now += 14s;
  const Plan waiting = fixture.plan();
  EXPECT_EQ(count_withdrawn(waiting), 0);
  EXPECT_EQ(waiting.agents_to_ping.size(), 1);
  fixture.now += 1s;
  EXPECT_EQ(count_withdrawn(fixture.plan()), 1);
}

TEST(Planner, AServerThatAMatchHasWaitedForStaysUntilItsClaimCanHaveArrived) {
  Fixture fixture;
  fixture.add_node("a", 4);
  fixture.deploy(R"({"scale": {"ready": 0, "downAfterSeconds": 0}})");
  fixture.add_servers(1, "a");
  EXPECT_TRUE(fixture.plan({{{"game", 1, ""}, 1}}).amended.empty());
  fixture.now += 1min;
  EXPECT_TRUE(fixture.plan().amended.empty());
  fixture.now += Peak::kTimeToClaim;
  EXPECT_EQ(fixture.plan().amended.at(ServerId("a-1")).dismissed_at, fixture.now);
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
  fixture.fleet.set_drain(wire::NodeId("drained"), Drain(), fixture.now);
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
  fixture.fleet.set_place(
      {.provider = "nodes", .id = id, .is_elastic = true, .capacity = Resources::of_place(2), .cut_off_at = kNever});
  const Launch launch{
      .role = {ServerId("a"), "game", 1}, .id = wire::LaunchId("l"), .node = id, .created_at = fixture.now};
  fixture.fleet.set_launch(launch.role.server, launch, fixture.now);
  EXPECT_EQ(fixture.plan().starts.size(), 1);

  fixture.fleet.set_observation(launch.role.server, launch.id, Observation{Observation::Phase::running}, fixture.now);
  EXPECT_EQ(fixture.plan().starts.size(), 2);

  fixture.fleet.set_observation(launch.role.server, launch.id, std::nullopt, fixture.now);
  EXPECT_EQ(count_withdrawn(fixture.plan()), 1) << "it has gone";
}

TEST(Planner, NoWayIsMadeAtAnElasticPlaceUntilAFailedTrialMayBeTriedAgain) {
  const std::string policy = R"("scale": {"ready": 1, "max": 1}, "rollout": {"surge": 0}})";
  Fixture fixture;
  fixture.deploy("{" + policy);
  const wire::NodeId id("elastic");
  fixture.fleet.set_place(
      {.provider = "nodes", .id = id, .is_elastic = true, .capacity = Resources::of_place(8), .cut_off_at = kNever});
  const Launch good{.role = {ServerId("a"), "game", 1},
                    .id = wire::LaunchId("l"),
                    .node = id,
                    .created_at = fixture.now,
                    .has_worked = true};
  const service::Server server{.status = {.lifecycle = {wire::State::ready, wire::Reason::none}}};
  fixture.fleet.set_launch(good.role.server, good, fixture.now);
  fixture.fleet.set_observation(good.role.server, good.id,
                                Observation{.phase = Observation::Phase::running, .machine = "k1"}, fixture.now);
  fixture.fleet.set_server(good.role.server, &server, fixture.now);
  fixture.deploy(R"({"version": "2", )" + policy, false);
  fixture.add_ended(id.str(), {.attempt = 1, .failure = "its game keeps exiting", .game_failed = true});
  EXPECT_EQ(count_withdrawn(fixture.plan()), 0);

  fixture.now += 10s;
  EXPECT_EQ(count_withdrawn(fixture.plan()), 1);
}

TEST(Planner, WhatAnElasticPlaceShowsAfterAnOutageHasItsWholeTimeoutAgain) {
  Fixture fixture;
  fixture.deploy(R"({"rollout": {"readyTimeoutSeconds": 60}})");
  Place place{.provider = "nodes", .id = wire::NodeId("elastic"), .is_elastic = true, .cut_off_at = kNever};
  fixture.fleet.set_place(place);
  const Launch launch{
      .role = {ServerId("a"), "game", 1}, .id = wire::LaunchId("l"), .node = place.id, .created_at = fixture.now};
  fixture.fleet.set_launch(launch.role.server, launch, fixture.now);
  Observation seen{.phase = Observation::Phase::running, .waiting_reason = "ContainerCreating"};
  const auto show = [&] { fixture.fleet.set_observation(launch.role.server, launch.id, seen, fixture.now); };
  show();

  place.reached_at = fixture.now += 10min;
  fixture.fleet.set_place(place);
  EXPECT_EQ(count_withdrawn(fixture.plan()), 0) << "the place is back";

  seen.cut_off_at = fixture.now;
  show();
  fixture.now += 10min;
  seen.cut_off_at = kNever;
  show();
  EXPECT_EQ(count_withdrawn(fixture.plan()), 0) << "its machine is back";

  fixture.now += 60s;
  EXPECT_EQ(count_withdrawn(fixture.plan()), 1);
}

}  // namespace
}  // namespace fleet::planner
