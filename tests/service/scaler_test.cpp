// The scaler's rules, one plan at a time. The simulation has them over time, and under faults.

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/scaler/plan.h"

namespace fleet::scaler {
namespace {

DeploymentFile file_with(const std::string& keys) {
  const Json file =
      Json{{"name", "game"}, {"version", "1"}, {"command", Json::array().push("game")}}.merge(*Json::parse(keys));
  return *read_json(file, read_deployment_file);
}

struct Scene {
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
      const Launch launch{{id, "game", revision},
                          wire::LaunchId(id.str()),
                          wire::NodeId(node),
                          nodes[node].location,
                          "",
                          now,
                          1,
                          "",
                          false,
                          true};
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

  Plan plan(const service::Waiting& waiting = {}) { return scaler::plan(fleet, waiting, memory, now); }

  Time now{1'790'000'000s};
  Fleet fleet;
  Deployment deployment;
  Memory memory;
  std::map<std::string, NodeRecord> nodes;
  int serial = 0;
};

int64_t count_withdrawn(const Plan& plan) {
  return std::ranges::count_if(plan.amended, [](const auto& one) { return one.second.withdrawn; });
}

TEST(Scaler, WantsWhatIsInUsePlusTheBufferPlusWhatWaitsWithinMinAndMax) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    const int64_t min = random.between(0, 10);
    const int64_t max = random.between(min, 25);
    const int64_t ready = random.between(0, 8);
    const int64_t busy = random.between(0, 15);
    const int64_t idle = random.between(0, 12);
    const int64_t waiting = random.between(0, 4);
    Scene scene;
    scene.deploy(
        cat(R"({"scale": {"downAfterSeconds": 0, "ready": )", ready, R"(, "min": )", min, R"(, "max": )", max, "}}"));
    scene.add_node("a", 64);
    scene.add_servers(busy, "a", 1);
    scene.add_servers(idle, "a");

    const Plan plan = scene.plan({{{"game", 1, ""}, waiting}});
    const int64_t wanted = std::clamp(busy + ready + waiting, min, max);
    EXPECT_EQ(busy + idle + std::ssize(plan.starts) - std::ssize(plan.dismissed), std::max(wanted, busy))
        << "round " << round;
    EXPECT_EQ(plan.outlooks.at("game").places.at("").wanted, wanted);
    for (const ServerId& id : plan.dismissed) EXPECT_FALSE(scene.fleet.find(id)->report.in_use);
  }
}

TEST(Scaler, AShareIsOfAllServersAndACounterIsRoom) {
  Scene scene;
  scene.add_node("a", 64);
  scene.deploy(R"({"scale": {"ready": "20%"}})");
  scene.add_servers(8, "a", 7);
  EXPECT_EQ(scene.plan().starts.size(), 2);

  Scene rooms;
  rooms.add_node("a", 64);
  rooms.deploy(R"({"scale": {"ready": 45, "counter": "players"}})");
  rooms.add_servers(8, "a", 7);  // 24 seats are free, and a server brings 10.
  EXPECT_EQ(rooms.plan().starts.size(), 3);
}

TEST(Scaler, FillsTheFullestNodeAndEmptiesTheEmptiestAfterTheWait) {
  Scene scene;
  scene.add_node("empty", 4);
  scene.add_node("full", 4);
  scene.deploy(R"({"scale": {"ready": 6}})");
  scene.add_servers(1, "empty");
  scene.add_servers(3, "full");
  const Plan up = scene.plan();
  ASSERT_EQ(up.starts.size(), 2);
  EXPECT_EQ(up.starts[0].node.str(), "full");
  EXPECT_EQ(up.starts[1].node.str(), "empty");

  scene.deploy(R"({"scale": {"ready": 3, "downAfterSeconds": 100}})");
  EXPECT_EQ(scene.plan().reconsider_at, scene.now + 100s);
  scene.now += 99s;
  EXPECT_TRUE(scene.plan().dismissed.empty());
  scene.now += 1s;
  EXPECT_EQ(scene.plan().dismissed, std::set{ServerId("empty-1")});
}

TEST(Scaler, StartsAServerWhereTheMatchWaits) {
  Scene scene;
  scene.add_node("a", 4, "east");
  scene.add_node("b", 4, "west");
  scene.deploy(R"({"scale": {"ready": 1}})");
  scene.add_servers(2, "a");
  const Plan plan = scene.plan({{{"game", 1, "west"}, 1}});
  ASSERT_EQ(plan.starts.size(), 1);
  EXPECT_EQ(plan.starts[0].location, "west");
}

TEST(Scaler, ARolloutSurgesAndOldServersGoOnlyAsNewOnesAreReady) {
  Scene scene;
  scene.add_node("a", 64);
  scene.deploy("{}");
  scene.deploy(R"({"version": "2", "scale": {"ready": 8}, "rollout": {"surge": 2}})");
  scene.add_servers(8, "a");
  scene.add_servers(3, "a", 1);
  const Plan first = scene.plan();
  EXPECT_EQ(first.starts.size(), 2);
  EXPECT_EQ(count_withdrawn(first), 0);

  scene.add_servers(2, "a", 0, 2);
  const Plan second = scene.plan();
  EXPECT_EQ(second.starts.size(), 2);
  EXPECT_EQ(count_withdrawn(second), 2 + 3);
}

TEST(Scaler, WithNoRoomOneOldServerMakesWayAndAnIdleOneFirst) {
  for (const int64_t idle : {0, 2}) {
    Scene scene;
    scene.add_node("a", 4);
    scene.deploy("{}");
    scene.add_servers(4 - idle, "a", 1);
    scene.add_servers(idle, "a");
    scene.deploy(R"({"version": "2", "scale": {"ready": 2}})", false);
    scene.now += 1h;
    const Plan plan = scene.plan();
    ASSERT_EQ(count_withdrawn(plan), 1);
    EXPECT_EQ(scene.fleet.find(plan.amended.begin()->first)->report.in_use, idle == 0);
    EXPECT_TRUE(plan.advanced.empty()) << "the wait for room is not the new revision's fault";
  }
}

TEST(Scaler, NobodyIsGivenUpOnForTheTimeThatDiscoveryWasAway) {
  Scene scene;
  scene.add_node("a", 4);
  scene.deploy("{}");
  scene.add_servers(2, "a");
  const service::Server silent{.hung_up_at = scene.now};
  scene.fleet.set_server(ServerId("a-1"), &silent, scene.now);
  scene.fleet.set_server(ServerId("a-2"), nullptr, scene.now);
  scene.fleet.set_node(wire::NodeId("a"), scene.nodes["a"], scene.now, scene.now);

  scene.memory.watching_since = scene.now += 1h;
  EXPECT_TRUE(scene.plan().amended.empty());
  scene.now += kNodeKeptWhileAway;
  const Plan later = scene.plan();
  EXPECT_TRUE(later.amended.at(ServerId("a-1")).withdrawn);
  EXPECT_EQ(later.amended.at(ServerId("a-2")).ended_at, scene.now);
}

TEST(Deployment, KeepsTenRevisionsAndAlwaysTheLastGoodOne) {
  Scene scene;
  scene.deploy("{}");
  for (int version = 2; version <= 30; ++version) scene.deploy(cat(R"({"version": ")", version, "\"}"), false);
  EXPECT_EQ(scene.deployment.revisions.size(), 10);
  ASSERT_TRUE(scene.deployment.roll_back("why", scene.now));
  EXPECT_EQ(scene.deployment.target, 1);
  EXPECT_EQ(to_json(*read_json(to_json(scene.deployment), read_deployment)), to_json(scene.deployment));
}

}  // namespace
}  // namespace fleet::scaler
