// Placement by CPU and memory.

#include <gtest/gtest.h>

#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

// Servers start at once, and those that are asked to leave go one at a time.
struct SizedFleet : Fixture {
  void add_node(const std::string& id, wire::Size offer) {
    nodes[id] = {.status = {.offer = offer}, .capacity = 100, .owner = "instance"};
    fleet.set_node(wire::NodeId(id), nodes[id], kNever, now);
  }

  void deploy_sized(const std::string& version, wire::Size size, int64_t ready, bool releases) {
    deploy(cat(R"({"version": ")", version, R"(", "resources": )", to_json(wire::ResourceLimits{size}).dump(),
               R"(, "scale": {"max": 1000, "ready": )", ready, "}}"),
           releases);
  }

  Plan step() {
    now += 1s;
    Plan made = plan();
    commit(made);
    for (const Launch& start : made.starts) {
      add_servers(1, start.node.str(), 0, start.role.revision);
      const ServerId id(cat(start.node, "-", serial));
      Launch launch = fleet.find(id)->launch;
      launch.role.size = start.role.size;
      fleet.set_launch(id, launch, now);
      fleet.set_node(start.node, nodes[start.node.str()], kNever, now);
    }
    const std::vector<Replica>& all = fleet.groups().at("game").replicas;
    const auto leaver = std::ranges::find_if(all, [](const Replica& one) { return one.launch.was_asked_to_leave(); });
    if (leaver != all.end()) remove(Launch(leaver->launch));
    return made;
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

}  // namespace
}  // namespace fleet::planner
