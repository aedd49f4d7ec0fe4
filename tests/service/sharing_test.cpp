// Which deployment gets a slot when there are too few.

#include <gtest/gtest.h>

#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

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

}  // namespace
}  // namespace fleet::planner
