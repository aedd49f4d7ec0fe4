// What the history says of a match whose server changes hands, or is removed, while an instance lags.

#include "service/small_fleet.h"

namespace fleet::service {

namespace {

struct Takeover : test::SmallFleet {
  static constexpr Millis kLag = 8s;

  const PeerAddress address{test::kApp, ServerId("gs-1")};
  GameServer& first_run = start("gs-1", near);

  void delay_writes_of(test::Instance& instance) { instance.store.stall(true, kLag); }
  void delay_copy_of(test::Instance& instance) { instance.store.stall(false, kLag); }

  void begin_match() {
    first_run.agent->step(&session::Server::allocate_self);
    world.run_for(500ms);
  }

  void end_match() {
    first_run.agent->step([](session::Server& game) { game.end_session(game.ledger().sessions().at(0).id); });
  }

  void move_to(test::Instance& instance) {
    first_run.dials = &instance;
    first_run.wire->cut({true, true});
  }

  std::string history_after(Millis time) {
    world.run_for(time);
    std::string parts;
    for (const auto& [seq, entry] : store.data.history.entries) {
      if (entry.subject.starts_with("own:")) parts += (parts.empty() ? "" : " ") + entry.part;
    }
    return parts;
  }
};

TEST_F(Takeover, FromACopyThatLacksAMatchEndsThatMatch) {
  delay_copy_of(far);
  begin_match();
  ASSERT_EQ(history_after(0s), "running");
  start("gs-1", far);
  EXPECT_EQ(history_after(20s), "running lost");
}

TEST_F(Takeover, AStartThatIsStoredAfterItsAgentWasReplacedIsLost) {
  delay_writes_of(near);
  begin_match();
  start("gs-1", far);
  EXPECT_EQ(history_after(20s), "running lost");
}

TEST_F(Takeover, AStartThatIsStoredAfterItsServerWasRemovedIsLost) {
  delay_writes_of(near);
  begin_match();
  servers.clear();
  far.service.operations.forget(address, [](const auto&) {});
  EXPECT_EQ(history_after(20s), "running lost");
}

TEST_F(Takeover, AStartThatWaitedForTheStoreWhileItsServerWasRemovedIsLost) {
  near.store.disconnect();
  delay_writes_of(near);
  begin_match();
  servers.clear();
  far.service.operations.forget(address, [](const auto&) {});
  EXPECT_EQ(history_after(20s), "running lost");
}

TEST_F(Takeover, ALateStartOfAMatchThatHasMovedWithItsAgentRunsOn) {
  delay_writes_of(near);
  begin_match();
  first_run.hears_after = 60s;  // So that only the late write tells of the match.
  move_to(far);
  EXPECT_EQ(history_after(9s), "running");
}

TEST_F(Takeover, ALateStartOfAMatchWhoseEndIsStillToBeToldIsNotLost) {
  delay_writes_of(near);
  begin_match();
  first_run.hears_after = kLag;
  move_to(far);
  end_match();
  EXPECT_EQ(history_after(20s), "running ended");
}

TEST_F(Takeover, ALateStartOfAMatchWhoseEndIsNeverToldIsLost) {
  delay_writes_of(near);
  begin_match();
  first_run.hears_after = 60s;
  move_to(far);
  end_match();
  world.run_for(9s);
  start("gs-1", far);
  EXPECT_EQ(history_after(20s), "running lost");
}

TEST_F(Takeover, WritesThatFailedTogetherAreTriedAgainInTheirOrder) {
  delay_writes_of(near);
  begin_match();
  end_match();
  world.run_for(500ms);
  near.store.disconnect();
  EXPECT_EQ(history_after(20s), "running ended");
}

TEST_F(Takeover, AnOperatorsRemovalFromACopyThatLacksAMatchEndsThatMatch) {
  delay_copy_of(far);
  begin_match();
  servers.clear();
  bool is_removed = false;
  far.service.operations.forget(address, [&](const Result<>& done) { is_removed = static_cast<bool>(done); });
  EXPECT_EQ(history_after(20s), "running lost");
  EXPECT_TRUE(is_removed);
}

TEST_F(Takeover, AnyRemovalFromACopyThatLacksAMatchIsAConflict) {
  delay_copy_of(far);
  begin_match();
  Transaction writes;
  ServerRegistry::add_removal(far.service.context, address.app, address.server, "lost", writes);
  std::optional<Outcome> outcome;
  far.store.commit(std::move(writes), [&](Outcome given) { outcome = given; });
  world.run_for(kLag);
  EXPECT_EQ(outcome, Outcome::conflict);
}

}  // namespace

}  // namespace fleet::service
