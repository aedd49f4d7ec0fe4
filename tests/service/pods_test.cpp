// What becomes of a pod, whatever its agent and its cluster say; and its host ports.

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/planner/plan.h"
#include "service/providers/kubernetes/host_ports.h"

namespace fleet::planner {
namespace {

// One launch, in any state.
struct PodFixture {
  explicit PodFixture(Random& random) {
    const auto file = Json::parse(R"({"name": "game", "version": "1", "provider": "kubernetes",
                                      "template": {"spec": {"containers": [{"name": "game"}]}}})");
    Deployment deployment;
    deployment.apply(*read_json(*file, read_deployment_file), now);
    fleet.set_deployment("game", deployment);
    fleet.set_cluster({.slots = 10, .cut_off_at = kNever, .unavailable = ""});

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
      pod.ending = "a container exited";
      pod.has_lost_agent = random.one_in(2);
    }
    fleet.set_launch(id, launch, now);
    fleet.set_pod(id, pod, now);
    if (is_known) fleet.set_server(id, &server, now);
  }

  bool is_connected() const { return is_known && server.connected(); }
  bool game_is_over() const {
    return server.status.ending || (!pod.ending.empty() && !(pod.has_lost_agent && pod.is_marked));
  }

  Time now{1'790'000'000s};
  ServerId id{"game-1"};
  FleetState fleet;
  bool is_known = false;
  service::Server server;
  Launch launch;
  Pod pod;
};

TEST(Pods, AreRemovedOnlyOnceThatIsStoredAndGetTheirWholeGraceWhileTheyMayHaveAMatch) {
  Random random(1);
  int removals = 0;
  for (int round = 0; round < 3000; ++round) {
    const PodFixture fixture(random);
    PlannerMemory memory;
    for (const PodAction& action :
         plan(fixture.fleet, {}, memory, fixture.now + Seconds(random.between(0, 500))).actions) {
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

TEST(Pods, AreMarkedAsTheirAgentsSayAndKeepTheirMarksWhileNobodyCanTell) {
  Random random(2);
  for (int round = 0; round < 1000; ++round) {
    const PodFixture fixture(random);
    if (fixture.pod.is_terminating || !fixture.pod.ending.empty() || fixture.server.status.ending) continue;
    PlannerMemory memory;
    bool is_marked = fixture.pod.is_marked;
    for (const PodAction& action : plan(fixture.fleet, {}, memory, fixture.now).actions) {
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
    PlannerMemory memory;
    const Plan planned = plan(fixture.fleet, {}, memory, fixture.now + 1h);
    EXPECT_TRUE(planned.starts.empty() && planned.amended.empty() && planned.advanced.empty()) << round;
    for (const PodAction& action : planned.actions) {
      EXPECT_EQ(action.kind, fixture.server.status.in_use ? PodAction::Kind::mark : PodAction::Kind::unmark) << round;
      ++marks;
    }
  }
  EXPECT_GT(marks, 50);
}

TEST(HostPorts, StayEvenlyUsedAndAreNotGivenAgainAtOnce) {
  kubernetes::HostPorts ports({7000, 7009});
  std::map<uint16_t, int> uses;
  for (int pod = 0; pod < 30; ++pod) {
    const std::vector<uint16_t> taken = ports.take(cat(pod), 3, {7004});
    EXPECT_EQ(std::set(taken.begin(), taken.end()).size(), 3U);
    for (const uint16_t port : taken) ++uses[port];
  }
  EXPECT_EQ(uses.size(), 9U);
  for (const auto& [port, count] : uses) EXPECT_EQ(count, 10) << port;

  kubernetes::HostPorts two({1, 2});
  EXPECT_EQ(two.take("a", 1, {}).front(), 1);
  two.hold("a", {});
  EXPECT_EQ(two.take("b", 3, {}), (std::vector<uint16_t>{2, 1}));
}

}  // namespace
}  // namespace fleet::planner
