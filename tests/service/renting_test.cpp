// How many machines are wanted, one plan at a time, and then under a stream of matches.

#include <gtest/gtest.h>

#include <cmath>

#include "service/planner/machine_upkeep.h"
#include "service/planner_fixture.h"
#include "support/traffic_trial.h"

namespace fleet::planner {

namespace {

using Names = std::vector<std::string>;

struct Renting : Fixture, ::testing::Test {
  wire::NodeId rent(const std::string& group, int64_t slots = 2) {
    const wire::NodeId name(cat(group, "-", ++serial));
    const bool is_spot = fleet.find_machine_group(group)->place.is_spot;
    fleet.set_machine(
        name, Machine{.group = group, .created_at = now, .is_spot = is_spot, .is_listed = true, .joined_at = now}, now);
    add_node(name.str(), slots);
    return name;
  }
  std::string notes_of(const std::string& group) { return join(plan().machines.statuses.at(group).conditions, "; "); }
  MachineState state_after(Millis time, const wire::NodeId& name) {
    plan();
    now += time;
    commit(plan());
    return fleet.find_machine(name)->state();
  }
};

TEST_F(Renting, OwnMachinesFillFirstAndThenGroupsInTheirOrder) {
  add_groups(R"([{"name": "a", "max": 1}, {"name": "b"}])");
  add_node("own", 2);
  deploy(R"({"scale": {"ready": 7}})");
  EXPECT_EQ(plan().machines.adds, (Names{"a", "b", "b"}));
  EXPECT_EQ(notes_of("a"), "it is at its max of 1");
}

TEST_F(Renting, ServersArePackedByTheirSize) {
  add_groups(
      R"([{"name": "small", "size": {"memoryMb": 500}}, {"name": "large", "size": {"cpu": 8, "memoryMb": 3000}}])");
  deploy(R"({"scale": {"ready": 7}, "resources": {"cpu": 1, "memoryMb": 1000}})");
  EXPECT_EQ(plan().machines.adds, Names(3, "large"));
  EXPECT_EQ(notes_of("small"), "none is added for game: its size is too small for one server");
}

TEST_F(Renting, NoneIsRentedThatCouldNotRunTheServer) {
  add_groups(
      R"([{"name": "spot", "spot": true}, {"name": "far", "location": "us"}, {"name": "near", "location": "eu"}])");
  deploy(R"({"locations": {"eu": {}}})");
  EXPECT_EQ(plan().machines.adds, Names{"near"});
  deploy(R"({"spot": true, "locations": null, "scale": {"ready": 2}})");
  EXPECT_EQ(plan().machines.adds, Names{"spot"});
  deploy(R"({"config": {"artifacts": {"paths": ["*.replay"]}}})");
  EXPECT_EQ(plan().machines.adds, Names());
  EXPECT_NE(notes_of("near").find("no artifacts.url"), std::string::npos);
}

TEST_F(Renting, AfterAMachineThatIsTooSmallOneIsTriedAtATimeWithGrowingWaits) {
  add_groups(R"([{"name": "a", "size": {"memoryMb": 2000}}])");
  deploy(R"({"resources": {"memoryMb": 2000}, "scale": {"ready": 5}})");
  const wire::NodeId name = rent("a");
  add_node(name.str(), wire::Size{1000, 1700});
  EXPECT_EQ(plan().machines.adds, Names());
  commit(plan());

  fleet.set_node(name, std::nullopt, kNever, now);
  fleet.set_machine(name, std::nullopt, now);
  EXPECT_NE(notes_of("a").find("offers less than one server takes"), std::string::npos);
  for (const Millis wait : {5s, 10s, 20s}) {
    now += wait - 1s;
    EXPECT_EQ(plan().machines.adds, Names());
    now += 1s;
    const Plan trial = plan();
    EXPECT_EQ(trial.machines.adds, Names{"a"});
    fleet.set_machine_group_record("a", trial.machines.amended_groups.at("a"));
  }
}

TEST_F(Renting, OneThatTheStoreDidNotKnowIsKeptForADayAndHoldsUpNoOther) {
  add_groups(R"([{"name": "a"}])");
  deploy("{}");
  const wire::NodeId name("a-0");
  fleet.set_machine(name, Machine{.group = "a", .created_at = now, .is_adopted = true, .is_listed = true}, now);
  EXPECT_EQ(plan().machines.adds, Names());
  now += 11min;
  EXPECT_EQ(plan().machines.adds, Names{"a"});
  EXPECT_EQ(plan().machines.troubled, std::vector{name});
  add_node("own", 2);
  EXPECT_EQ(state_after(23h, name), MachineState::booting);
  EXPECT_EQ(state_after(1h, name), MachineState::removing);
}

TEST_F(Renting, OneThatDialsWithAMatchAfterItWasGivenUpStaysThoughItsNodeStops) {
  add_groups(R"([{"name": "a"}])");
  deploy(R"({"scale": {"ready": 0}})");
  const wire::NodeId name = rent("a");
  add_servers(1, name.str(), 1);
  Machine machine = *fleet.find_machine(name);
  machine.give_up("did not join", now);
  fleet.set_machine(name, machine, now);
  commit(plan());
  cut_off(name.str());
  EXPECT_TRUE(plan().machines.to_remove.empty());
  fleet.set_machine(name, forget_machine(fleet, name, now).amended.at(name), now);
  EXPECT_EQ(plan().machines.to_remove, std::vector{name});
}

TEST_F(Renting, ASpotMachineStaysOneWhenItsGroupChanges) {
  add_groups(R"([{"name": "a", "spot": true}])");
  rent("a");
  add_groups(R"([{"name": "a"}])");
  deploy("{}");
  EXPECT_TRUE(plan().starts.empty());
  EXPECT_EQ(plan().machines.adds, Names{"a"});
}

TEST_F(Renting, AMaxOfZeroCallsOffThoseThatBoot) {
  add_groups(R"([{"name": "a", "max": 0}])");
  const wire::NodeId name("a-0");
  fleet.set_machine(name, Machine{.group = "a", .created_at = now, .was_promised = true}, now);
  EXPECT_EQ(state_after(0s, name), MachineState::removing);
}

TEST_F(Renting, AFailureIsNoLongerShownOnceTheGroupIsNotWanted) {
  add_groups(R"([{"name": "a"}])");
  fleet.set_machine_group_record("a", {.listed_at = now, .adds = {1, now, "no capacity"}});
  EXPECT_EQ(notes_of("a"), "no capacity");
  now += 1h;
  EXPECT_EQ(notes_of("a"), "");
}

TEST_F(Renting, ARolloutMakesItsOwnRoom) {
  add_groups(R"([{"name": "a"}])");
  add_node("own", 2);
  deploy(R"({"scale": {"ready": 2}})");
  add_servers(2, "own");
  for (const bool is_released : {false, true}) {
    deploy(R"({"scale": {"ready": 2}, "version": "2"})", is_released);
    EXPECT_EQ(count_withdrawn(plan()), 1);
    EXPECT_EQ(plan().machines.adds, Names());
  }
}

TEST_F(Renting, ANodeThatHasOnlyJustFallenSilentIsWaitedFor) {
  add_groups(R"([{"name": "a"}])");
  add_node("own", 2);
  deploy("{}");
  cut_off("own");
  EXPECT_EQ(plan().machines.adds, Names());
  now += PlanClock::kLongestRedial;
  EXPECT_EQ(plan().machines.adds, Names{"a"});
}

TEST_F(Renting, NoneIsAddedBeforeAListHasShownWhatThereIs) {
  add_groups(R"([{"name": "a", "min": 1}])");
  memory.disruptions.watching_since = now += 1s;
  EXPECT_EQ(plan().machines.adds, Names());
  EXPECT_EQ(plan().machines.to_list, Names{"a"});
}

TEST_F(Renting, AFailingGroupHasOneTryAfterAWaitThatGrows) {
  add_groups(R"([{"name": "a"}, {"name": "b"}])");
  deploy(R"({"scale": {"ready": 4}})");
  fleet.set_machine_group_record("a", {.listed_at = now, .adds = {4, now, "no capacity"}});
  now += 39s;
  EXPECT_EQ(plan().machines.adds, (Names{"b", "b"}));
  now += 1s;
  EXPECT_EQ(plan().machines.adds, (Names{"a", "b", "b"}));
}

TEST_F(Renting, IdleServersAreMovedHomeButAMatchKeepsItsMachine) {
  add_groups(R"([{"name": "a"}])");
  add_node("own", 4);
  deploy(R"({"scale": {"ready": 2}})");
  const wire::NodeId idle = rent("a");
  const wire::NodeId busy = rent("a");
  add_servers(2, idle.str());
  add_servers(1, busy.str(), 1);
  EXPECT_EQ(state_after(299s, idle), MachineState::running);
  EXPECT_EQ(state_after(1s, idle), MachineState::emptying);
  EXPECT_EQ(state_after(1h, busy), MachineState::running);
  EXPECT_EQ(fleet.find_machine(idle)->state(), MachineState::emptying);
}

TEST_F(Renting, OneThatIsBeingEmptiedIsRecalledBeforeAnotherIsRented) {
  add_groups(R"([{"name": "a"}])");
  deploy(R"({"scale": {"ready": 0}})");
  const wire::NodeId name = rent("a");
  ASSERT_EQ(state_after(300s, name), MachineState::emptying);
  deploy(R"({"scale": {"ready": 1}})");
  EXPECT_EQ(plan().machines.adds, Names());
  EXPECT_EQ(state_after(0s, name), MachineState::running);
}

TEST_F(Renting, SparesAreKeptAndALowerMaxEmptiesTheRest) {
  add_groups(R"([{"name": "a", "spare": 2}])");
  deploy(R"({"scale": {"ready": 0}})");
  const wire::NodeId busy = rent("a");
  add_servers(1, busy.str(), 1);
  const wire::NodeId spare = rent("a");
  EXPECT_EQ(plan().machines.adds, Names{"a"});
  EXPECT_EQ(state_after(1h, spare), MachineState::running);
  add_groups(R"([{"name": "a", "max": 0}])");
  EXPECT_EQ(state_after(0s, busy), MachineState::emptying);
  EXPECT_EQ(state_after(0s, spare), MachineState::removing);
  EXPECT_EQ(state_after(1h, busy), MachineState::emptying);
}

TEST(RentingAhead, AnAutomaticBufferMeetsItsGoalThroughAWaveOnRentedMachinesAlone) {
  TrafficTrial::Outcome all;
  for (uint64_t seed = 1; seed <= 2; ++seed) {
    const TrafficTrial trial{.matches_per_second = [](double hour) { return 0.2 * std::pow(std::sin(hour), 2); },
                             .length = 3h,
                             .start_time = 10s,
                             .seed = seed,
                             .machine_slots = 8};
    const TrafficTrial::Outcome outcome = trial.run(R"("ready": "auto")");
    all.matches += outcome.matches;
    all.waited += outcome.waited;
    EXPECT_LT(outcome.most_machines * trial.machine_slots, 2 * outcome.most_servers);
  }
  EXPECT_GE(all.no_wait_percent(), 99);
}

TEST(RentingAhead, ABurstRentsForAFewTimesItsSize) {
  const auto burst = [](double hour) { return hour > 0.5 && hour < 0.5 + (2.0 / 3600) ? 50.0 : 0.0; };
  const TrafficTrial trial{.matches_per_second = burst, .length = 1h, .machine_slots = 10};
  const TrafficTrial::Outcome outcome = trial.run(R"("ready": "auto")");
  EXPECT_LE(outcome.most_machines * trial.machine_slots, 4 * outcome.matches);
}

}  // namespace

}  // namespace fleet::planner
