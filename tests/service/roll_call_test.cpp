// A caller that leaves a silent server is not sent to another.

#include "base/text.h"
#include "service/small_fleet.h"

namespace fleet::service {

namespace {

struct SecondChoice : test::SmallFleet {
  // One server on each of these machines. They are gs-0, gs-1 and so on, and get matches in that order.
  void start_on(std::initializer_list<int> machines) {
    for (const int machine : machines) start(cat("gs-", servers.size()), near, cat("192.0.2.", machine));
  }

  void silence(std::initializer_list<const char*> ids) {
    for (const char* id : ids) servers.at(id)->wire->cut({false, false});
  }

  // All answer, and the location's cooldown begins.
  void call_the_roll() {
    for (test::Instance* instance : {&near, &far}) {
      instance->service.roll_call.suspect_server({test::kApp, ServerId("gs-2")});
    }
    world.run_for(100ms);
  }

  void allocate(test::Instance& instance, const std::string& key, bool stays = true) {
    const Answered hear = [this, key](const Result<Json>& answer) {
      given[key] = answer ? (*answer)["serverId"].text() : answer.error().message;
    };
    const auto is_waiting = [this, stays, since = world.now()] { return stays || world.now() < since + 100ms; };
    instance.service.allocator.allocate(test::kApp, key, {.claims = {{"sessions", 1}}}, {}, {hear, is_waiting});
  }

  std::map<std::string, std::string> given;  // By key.
};

TEST_F(SecondChoice, AnswersThoughTheRollWasCalledJustBeforeTheSilence) {
  start_on({1, 2, 3});
  call_the_roll();
  silence({"gs-0", "gs-1"});
  allocate(near, "key");
  world.run_for(AllocationClaims::kTimeout);
  EXPECT_EQ(given["key"], "gs-2");
}

TEST_F(SecondChoice, AnswersForACallerThatHungUpAndHasComeBack) {
  start_on({1, 2, 3});
  call_the_roll();
  silence({"gs-0", "gs-1"});
  allocate(near, "key", false);
  world.run_for(4s);
  allocate(far, "key");
  world.run_for(3s);
  EXPECT_EQ(given["key"], "gs-2");
}

TEST_F(SecondChoice, AnswersThoughAnotherCallerHasTakenTheFirstOfItsMachine) {
  start_on({1, 2, 2, 2});
  silence({"gs-0", "gs-2"});
  allocate(near, "key");
  world.run_for(4s);
  allocate(near, "another");
  world.run_for(4s);
  EXPECT_EQ(given["another"], "gs-1");
  EXPECT_EQ(given["key"], "gs-3");
}

}  // namespace

}  // namespace fleet::service
