// What becomes of a pod, whatever its agent and its cluster say; and its host ports.

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/providers/kubernetes/host_ports.h"
#include "service/providers/kubernetes/pod_reconciler.h"

namespace fleet::kubernetes {
namespace {

using namespace planner;

// One launch, in any state.
struct PodFixture {
  explicit PodFixture(Random& random, const Json& config = Json::object()) {
    auto file = Json::parse(R"({"name": "game", "version": "1", "provider": "kubernetes",
                                      "template": {"spec": {"containers": [{"name": "game"}]}}})");
    Deployment deployment;
    deployment.apply(*read_json(file->set("config", config), read_deployment_file), now);
    fleet.set_deployment("game", deployment);
    Place cluster = cluster_place();
    cluster.capacity = planner::Resources::of_place(10);
    cluster.cut_off_at = kNever;
    cluster.unavailable.clear();
    fleet.set_place(cluster);

    is_known = !random.one_in(4);
    server.status = {.lifecycle = {wire::State::ready, wire::Reason::none},
                     .in_use = random.one_in(2),
                     .ending = is_known && random.one_in(5)};
    server.updated_at = now;
    if (random.one_in(3)) server.hung_up_at = now;
    launch = {.role = {id, "game", 1},
              .id = wire::LaunchId("l"),
              .created_at = now,
              .has_worked = server.status.in_use || random.one_in(2),
              .withdrawn = random.one_in(2)};
    pod = {.launch = launch.id,
           .machine = "n1",
           .is_marked = random.one_in(2),
           .is_terminating = random.one_in(4),
           .grace = 1h};
    if (random.one_in(4)) {
      pod.exit_reason = "a container exited";
      pod.has_lost_agent = random.one_in(2);
    }
    if (random.one_in(4)) pod.helper_failure = "a helper exited";
    fleet.set_launch(id, launch, now);
    pods.set(id, pod, now);
    fleet.set_observation(id, pod.launch, pods.observe(id), now);
    if (is_known) fleet.set_server(id, &server, now);
  }

  Plan plan_at(Time time) const {
    PlannerMemory memory;
    return plan(fleet, {}, memory, time);
  }
  std::vector<PodAction> actions_at(Time time) const {
    PlanClock clock(time, {});
    return reconcile(pods, "ours", fleet, plan_at(time), clock);
  }
  bool is_connected() const { return is_known && server.connected(); }
  bool game_is_over() const {
    return server.status.ending || (!pod.exit_reason.empty() && !(pod.has_lost_agent && pod.is_marked));
  }

  Time now{1'790'000'000s};
  ServerId id{"game-1"};
  FleetState fleet;
  bool is_known = false;
  service::Server server;
  Launch launch;
  Pod pod;
  Pods pods;
};

TEST(Pods, AreRemovedOnlyOnceThatIsStoredAndGetTheirWholeGraceWhileTheyMayHaveAMatch) {
  Random random(1);
  int removals = 0;
  for (int round = 0; round < 3000; ++round) {
    const PodFixture fixture(random);
    for (const PodAction& action : fixture.actions_at(fixture.now + Seconds(random.between(0, 500)))) {
      if (action.kind != PodAction::Kind::remove) continue;
      ++removals;
      EXPECT_TRUE(fixture.launch.withdrawn) << round;
      if (fixture.game_is_over() || (!fixture.is_known && !fixture.launch.has_worked)) continue;
      EXPECT_FALSE(action.grace) << round;
      EXPECT_FALSE(fixture.is_connected()) << round;
      EXPECT_FALSE(fixture.pod.has_lost_agent) << round;
    }
  }
  EXPECT_GT(removals, 300);
}

TEST(Pods, KeepTheirWholeGraceWhileTheirAgentsMayHaveFilesToUpload) {
  const Json config = *Json::parse(R"({"artifacts": {"paths": ["replays"], "url": "https://example.com"}})");
  Random random(4);
  int removals = 0;
  for (int round = 0; round < 3000; ++round) {
    const PodFixture fixture(random, config);
    if (!fixture.is_known || fixture.pod.has_lost_agent) continue;
    for (const PodAction& action : fixture.actions_at(fixture.now + Seconds(random.between(0, 500)))) {
      removals += action.kind == PodAction::Kind::remove ? 1 : 0;
      EXPECT_FALSE(action.grace) << round;
    }
  }
  EXPECT_GT(removals, 100);
}

TEST(Pods, GiveASidecarTimeToKillItsGameAndToReportTheMatch) {
  const Json config = *Json::parse(R"({"stop": {"termTimeoutSeconds": 7}})");
  Random random(5);
  int short_graces = 0;
  for (int round = 0; round < 1000; ++round) {
    PodFixture fixture(random, config);
    fixture.pod.has_sidecar = random.one_in(2);
    fixture.pods.set(fixture.id, fixture.pod, fixture.now);
    for (const PodAction& action : fixture.actions_at(fixture.now)) {
      if (!action.grace) continue;
      ++short_graces;
      EXPECT_EQ(action.grace, fixture.pod.has_sidecar ? 17s : 7s) << round;
    }
  }
  EXPECT_GT(short_graces, 30);
}

TEST(Pods, WaitForNoFilesOnceTheirSidecarsHaveEnded) {
  const Json config = *Json::parse(R"({"artifacts": {"paths": ["replays"], "url": "https://example.com"}})");
  Random random(6);
  int removals = 0;
  for (int round = 0; round < 1000; ++round) {
    PodFixture fixture(random, config);
    if (!fixture.is_known || fixture.pod.has_lost_agent || fixture.pod.exit_reason.empty()) continue;
    fixture.pod.has_sidecar = fixture.pod.has_sidecar_ended = true;
    fixture.pods.set(fixture.id, fixture.pod, fixture.now);
    for (const PodAction& action : fixture.actions_at(fixture.now)) {
      if (action.kind != PodAction::Kind::remove) continue;
      ++removals;
      EXPECT_TRUE(action.grace) << round;
    }
  }
  EXPECT_GT(removals, 10);
}

TEST(Pods, AreMarkedAsTheirAgentsSayAndKeepTheirMarksWhileNobodyCanTell) {
  Random random(2);
  for (int round = 0; round < 1000; ++round) {
    const PodFixture fixture(random);
    if (fixture.pod.is_terminating || !fixture.pod.exit_reason.empty() || fixture.server.status.ending) continue;
    bool is_marked = fixture.pod.is_marked;
    for (const PodAction& action : fixture.actions_at(fixture.now)) {
      if (action.kind != PodAction::Kind::remove) is_marked = action.kind == PodAction::Kind::mark;
    }
    EXPECT_EQ(is_marked, fixture.is_connected() ? fixture.server.status.in_use : fixture.pod.is_marked) << round;
  }
}

TEST(Pods, OfADeploymentThatIsSetAsideAreStillMarkedAndNeverRemoved) {
  Random random(3);
  int marks = 0;
  for (int round = 0; round < 1000; ++round) {
    PodFixture fixture(random);
    fixture.fleet.set_deployment("game", Deployment::set_aside("game", "it is damaged"));
    const Plan planned = fixture.plan_at(fixture.now + 1h);
    EXPECT_TRUE(planned.starts.empty() && planned.amended.empty() && planned.advanced.empty()) << round;
    for (const PodAction& action : fixture.actions_at(fixture.now + 1h)) {
      EXPECT_EQ(action.kind, fixture.server.status.in_use ? PodAction::Kind::mark : PodAction::Kind::unmark) << round;
      ++marks;
    }
  }
  EXPECT_GT(marks, 50);
}

TEST(Pods, CountTheirNeighboursAsTheyComeAndGo) {
  const ServerId first("a");
  const ServerId second("b");
  Pods pods;
  pods.set(first, Pod{.machine = "n1"}, Time());
  EXPECT_EQ(pods.set(second, Pod(), Time()), std::set{second});
  EXPECT_EQ(pods.observe(second).machine_load, 0);
  EXPECT_EQ(pods.set(second, Pod{.machine = "n1"}, Time()), (std::set{first, second}));
  EXPECT_EQ(pods.observe(first).machine_load, 2);
  EXPECT_EQ(pods.set(second, std::nullopt, Time()), std::set{first});
  EXPECT_EQ(pods.observe(first).machine_load, 1);
}

TEST(HostPorts, StayEvenlyUsedAndAreNotGivenAgainAtOnce) {
  HostPorts ports({7000, 7009});
  std::map<uint16_t, int> uses;
  for (int pod = 0; pod < 30; ++pod) {
    const std::vector<uint16_t> taken = ports.take(cat(pod), 3, {7004});
    EXPECT_EQ(std::set(taken.begin(), taken.end()).size(), 3U);
    for (const uint16_t port : taken) ++uses[port];
  }
  EXPECT_EQ(uses.size(), 9U);
  for (const auto& [port, count] : uses) EXPECT_EQ(count, 10) << port;

  HostPorts two({1, 2});
  EXPECT_EQ(two.take("a", 1, {}).front(), 1);
  two.hold("a", {});
  EXPECT_EQ(two.take("b", 3, {}), (std::vector<uint16_t>{2, 1}));
}

}  // namespace
}  // namespace fleet::kubernetes
