// What becomes of a pod, whatever its agent and its cluster say; and its host ports.

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/kubernetes/host_ports.h"
#include "service/scaler/plan.h"

namespace fleet::scaler {
namespace {

// One launch, in any state.
struct PodScene {
  explicit PodScene(Random& random) {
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
  Fleet fleet;
  bool is_known = false;
  service::Server server;
  Launch launch;
  Pod pod;
};

TEST(Pods, AreRemovedOnlyOnceThatIsStoredAndGetTheirWholeGraceWhileTheyMayHaveAMatch) {
  Random random(1);
  int removals = 0;
  for (int round = 0; round < 3000; ++round) {
    const PodScene scene(random);
    Memory memory;
    for (const PodChore& chore : plan(scene.fleet, {}, memory, scene.now + Seconds(random.between(0, 500))).chores) {
      if (chore.kind != PodChore::Kind::remove) continue;
      ++removals;
      EXPECT_TRUE(scene.launch.withdrawn) << round;
      if (scene.game_is_over() || (!scene.is_known && !scene.launch.has_worked)) continue;
      EXPECT_FALSE(chore.grace) << round;
      EXPECT_FALSE(scene.is_connected()) << round;
      EXPECT_FALSE(scene.pod.has_lost_agent) << round;
    }
  }
  EXPECT_GT(removals, 300);
}

TEST(Pods, AreMarkedAsTheirAgentsSayAndKeepTheirMarksWhileNobodyCanTell) {
  Random random(2);
  for (int round = 0; round < 1000; ++round) {
    const PodScene scene(random);
    if (scene.pod.is_terminating || !scene.pod.ending.empty() || scene.server.status.ending) continue;
    Memory memory;
    bool is_marked = scene.pod.is_marked;
    for (const PodChore& chore : plan(scene.fleet, {}, memory, scene.now).chores) {
      if (chore.kind != PodChore::Kind::remove) is_marked = chore.kind == PodChore::Kind::mark;
    }
    EXPECT_EQ(is_marked, scene.is_connected() ? scene.server.status.in_use : scene.pod.is_marked) << round;
  }
}

TEST(Pods, OfADeploymentThatIsSetAsideAreStillMarkedAndNeverRemoved) {
  Random random(3);
  int marks = 0;
  for (int round = 0; round < 1000; ++round) {
    PodScene scene(random);
    scene.fleet.set_deployment("game", Deployment::set_aside("game", "it is damaged"));
    Memory memory;
    const Plan planned = plan(scene.fleet, {}, memory, scene.now + 1h);
    EXPECT_TRUE(planned.starts.empty() && planned.amended.empty() && planned.advanced.empty()) << round;
    for (const PodChore& chore : planned.chores) {
      EXPECT_EQ(chore.kind, scene.server.status.in_use ? PodChore::Kind::mark : PodChore::Kind::unmark) << round;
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
}  // namespace fleet::scaler
