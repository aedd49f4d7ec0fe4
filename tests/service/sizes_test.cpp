// Placement by CPU and memory.

#include <gtest/gtest.h>

#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

// Servers start at once, and those that are asked to leave go one at a time.
struct SizedFleet : Fixture {
  void deploy_sized(const std::string& version, wire::Size size, int64_t ready, bool releases) {
    deploy(cat(R"({"version": ")", version, R"(", "resources": )", to_json(wire::ResourceLimits{size}).dump(),
               R"(, "scale": {"max": 1000, "ready": )", ready, "}}"),
           releases);
  }

  void step() {
    now += 1s;
    const Plan made = plan();
    commit(made);
    for (const Launch& start : made.starts) add_servers(1, start.node.str(), 0, start.role.revision);
    const std::vector<Replica>& all = fleet.groups().at("game").replicas;
    const auto leaver = std::ranges::find_if(all, [](const Replica& one) { return one.launch.was_asked_to_leave(); });
    if (leaver != all.end()) remove(Launch(leaver->launch));
  }

  void remove(const Launch& launch) {
    ++removed;
    nodes[launch.node.str()].occupied.erase(launch.id.str());
    fleet.set_launch(launch.role.server, std::nullopt, now);
    fleet.set_node(launch.node, nodes[launch.node.str()], kNever, now);
  }

  int64_t count(int64_t revision) const {
    return std::ranges::count(fleet.groups().at("game").replicas, revision,
                              [](const Replica& one) { return one.launch.role.revision; });
  }

  int64_t removed = 0;
};

TEST(Sizes, NoNodeIsOverfilledNoRoomIsLeftUnusedAndOnlyAReleaseThatFitsTakesAServersPlace) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    const auto size = [&](int64_t most) {
      return wire::Size{100 * random.between(1, most), 100 * random.between(1, most)};
    };
    SizedFleet world;
    for (int64_t left = random.between(1, 4); left > 0; --left) world.add_node(cat("n", left), size(20));
    const auto count_room_for = [&](const wire::Size& one) {
      int64_t servers = 0;
      for (const auto& [id, node] : world.fleet.nodes()) servers += node.capacity.room_for(Resources::of_server(one));
      return servers;
    };
    const auto run = [&](int steps) {
      while (steps-- > 0) {
        world.step();
        for (const auto& [id, node] : world.fleet.nodes()) ASSERT_TRUE(node.capacity.size().holds(node.used.size()));
      }
    };

    const wire::Size old_size = size(5);
    world.deploy_sized("1", old_size, 100, true);
    run(3);
    ASSERT_EQ(world.count(1), count_room_for(old_size));

    const wire::Size new_size = size(22);
    world.deploy_sized("2", new_size, 100, false);
    run(200);
    ASSERT_EQ(world.count(2), count_room_for(new_size));
    ASSERT_EQ(world.removed, count_room_for(new_size) == 0 ? 0 : count_room_for(old_size));
  }
}

// Four idle servers of `game` fill a node of two cores, and a match waits for one of `zulu`.
struct LargerNeighbour : SizedFleet {
  explicit LargerNeighbour(const char* cpu) {
    add_node("a", wire::Size{2000, 1000});
    deploy_sized("1", {500, 0}, 4, true);
    add_servers(4, "a");
    Deployment zulu;
    zulu.apply(file_with(cat(R"({"name": "zulu", "scale": {"ready": 0}, "resources": {"cpu": )", cpu, "}}")), now);
    zulu.passed_trial(now);
    fleet.set_deployment("zulu", zulu);
  }

  Plan plan_for_its_match() { return plan({{{"zulu", 1, ""}, 1}}); }
};

TEST(Sizes, SpareServersGiveWayTogetherToALargerMatchAndNothingTakesTheirRoomMeanwhile) {
  LargerNeighbour world("1.2");
  const Plan first = world.plan_for_its_match();
  ASSERT_EQ(first.dismissed.size(), 3);
  world.commit(first);

  for (const ServerId& id : first.dismissed) {
    const Plan meanwhile = world.plan_for_its_match();
    EXPECT_TRUE(meanwhile.starts.empty() && meanwhile.dismissed.empty());
    world.remove(Launch(world.fleet.find(id)->launch));
  }
  const Plan last = world.plan_for_its_match();
  ASSERT_EQ(last.starts.size(), 1);
  EXPECT_EQ(last.starts[0].role.deployment, "zulu");
}

TEST(Sizes, ServersThatAreLeavingAnywayCountTowardsTheRoomOfALargerMatch) {
  LargerNeighbour world("2");
  Launch leaver = world.fleet.groups().at("game").replicas.front().launch;
  leaver.withdrawn = true;
  world.fleet.set_launch(leaver.role.server, leaver, world.now);
  EXPECT_EQ(world.plan_for_its_match().dismissed.size(), 3);
}

TEST(Sizes, NoServerGivesWayToAMatchThatWouldStillNotFit) {
  EXPECT_TRUE(LargerNeighbour("2.5").plan_for_its_match().dismissed.empty());
}

}  // namespace
}  // namespace fleet::planner
