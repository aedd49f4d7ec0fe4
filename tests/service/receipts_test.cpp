// Discovery's receipts for an agent's reports of matches. A leaving agent waits for them, so none may be missed.

#include "base/text.h"
#include "service/small_fleet.h"

namespace fleet::test {
namespace {

struct Receipts : SmallFleet {
  ~Receipts() override { servers.clear(); }

  Random random{1};
  Instance uneven{world, store, 5, [this] { return Millis(random.one_in(2) ? 1 : random.between(1, 400)); }};
};

TEST_F(Receipts, CoverEveryReportHoweverTheWritesOverlap) {
  agent_config.integration.require_ready = true;
  uneven.store.open();
  world.run_for(5s);
  for (int round = 1; round <= 50; ++round) {
    ModelAgent& agent = *start(cat("gs-", round), uneven).agent;
    agent.step(&session::Server::ready);
    world.run_for(5s);

    // Two writes that each carry a report, and behind them a crash that carries none.
    const AllocationId match(cat("match-", round));
    agent.step([&](session::Server& game) { EXPECT_TRUE(game.allocate({match, {{"sessions", 1}}})); });
    world.run_for(1ms);
    agent.step([&](session::Server& game) { game.end_session(match); });
    agent.end_game({139, "SIGSEGV"});
    world.run_for(10s);

    bool are_kept = false;
    agent.link.await_reports_kept(1h, [&] { are_kept = true; });
    world.run_for(10s);
    ASSERT_TRUE(are_kept) << "in round " << round;
    servers.clear();
  }
}

}  // namespace
}  // namespace fleet::test
