// What instances tell each other, and what becomes of a plan while it is made on the worker.

#include <gtest/gtest.h>

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::service {

namespace {

struct TwoInstances : ::testing::Test {
  test::World world;
  test::StoreServer store;
  test::Instance near{world, store, 1, [] { return 1ms; }};
  test::Instance far{world, store, 2, [] { return 1ms; }};
  test::Process process{world};
  std::shared_ptr<test::Wire> wire = std::make_shared<test::Wire>(world, [] { return 0ms; });
  test::ModelAgent agent{process, "gs-1", {}, 1, {.dial = [this](const auto& done) {
                           world.after(500ms, [this, done] {
                             near.service.gateway.accept(test::kApp, wire->end(1), {"192.0.2.1"});
                             done({wire->end(0)});
                           });
                         }}};

  void SetUp() override {
    near.store.open();
    far.store.open();
    world.run_for(3s);
  }

  void count(int64_t players) {
    agent.step([&](session::Server& game) { game.counted_players(players); });
    world.run_for(1s);
  }

  static int64_t players_at(test::Instance& instance) {
    return instance.service.context.fleets[test::kApp].find(ServerId("gs-1"))->counter("players").count;
  }

  // The work waits until the test runs what this answers.
  Task plan_on_worker_for(const char* ticket) {
    auto waiting = std::make_shared<std::vector<Task>>();
    for (test::Instance* instance : {&near, &far}) {
      instance->service.context.worker = {
          [waiting](Task work, Task done) { waiting->insert(waiting->end(), {std::move(work), std::move(done)}); }};
    }
    near.service.tickets.create(test::kBackend, {.id = TicketId(ticket)}, {}, [](const auto&) {});
    world.run_for(1s);
    EXPECT_EQ(waiting->size(), 2U);
    return [this, waiting] {
      near.service.context.worker = far.service.context.worker = {};
      for (const Task& task : *waiting) task();
      world.run_for(3s);
    };
  }
};

TEST_F(TwoInstances, ACountReachesTheOtherWithNoWrite) {
  count(1);
  const Key record = ServerRegistry::record_key(test::kApp, ServerId("gs-1"));
  const int64_t revision = far.store.revision(record);
  count(7);
  EXPECT_EQ(players_at(far), 7);
  EXPECT_EQ(far.store.revision(record), revision);
}

TEST_F(TwoInstances, CountsThatWereMissedAreMadeUpWhicheverWasAway) {
  count(1);
  for (int64_t players = 2; test::Instance* away : {&near, &far}) {
    store.down_until = world.now() + 1500ms;
    away->store.disconnect();
    count(++players);
    EXPECT_NE(players_at(far), players);
    world.run_for(2s);
    EXPECT_EQ(players_at(far), players);
  }
}

TEST_F(TwoInstances, AnInstanceThatStartsLaterLearnsTheCounts) {
  count(1);
  count(9);
  test::Instance later{world, store, 3, [] { return 1ms; }};
  later.store.open();
  world.run_for(1s);
  EXPECT_EQ(players_at(later), 9);
  later.store.disconnect();  // Nothing may still be on its way to it.
}

TEST_F(TwoInstances, ATicketThatIsCancelledAndMadeAgainUnderAPlanIsJudgedAsItIsNow) {
  const Task finish = plan_on_worker_for("t1");
  near.service.tickets.cancel(test::kBackend, TicketId("t1"), [](const auto&) {});
  world.run_for(1s);
  near.service.tickets.create(test::kBackend, {.id = TicketId("t1"), .session_size = 2}, {}, [](const auto&) {});
  world.run_for(1s);
  finish();
  EXPECT_TRUE(agent.server().ledger().sessions().empty());
}

TEST_F(TwoInstances, AServerThatGoesUnderAPlanLeavesItsTicketQueued) {
  const Task finish = plan_on_worker_for("t1");
  near.service.operations.forget({test::kApp, ServerId("gs-1")}, [](const auto&) {});
  world.run_for(1s);
  finish();
  EXPECT_EQ((*near.service.tickets.find(test::kBackend, TicketId("t1")))["status"].text(), "queued");
}

TEST_F(TwoInstances, NoTicketIsMatchedUntilTheWorkerHasRun) {
  plan_on_worker_for("t1");
  EXPECT_TRUE(agent.server().ledger().sessions().empty());
}

TEST_F(TwoInstances, APlanThatStillFitsIsCarriedOut) {
  plan_on_worker_for("t1")();
  EXPECT_EQ((*far.service.tickets.find(test::kBackend, TicketId("t1")))["status"].text(), "matched");
}

}  // namespace

}  // namespace fleet::service
