// The core's rules that take time, as scenarios.

#include <gtest/gtest.h>

#include "base/field.h"
#include "base/text.h"
#include "session/server.h"

namespace fleet::session {

namespace {

struct Scenario : ::testing::Test {
  config::Config config{.counters = {{"players", 8}, {"sessions", 2}}};
  std::unique_ptr<Server> server;
  Time now{1'790'000'000s};
  std::string asked;  // The orders given so far, as words.

  void step(const Server::Event& event) {
    for (const Effect& effect : server->step(now, event)) {
      asked += std::visit(
          Overloaded{[](Prepare) { return std::string("prepare "); }, [](StopGame) { return std::string("stop "); },
                     [](CloseEndpoint) { return std::string("close "); },
                     [](Finish last) { return cat("finish:", last.exit_status, " "); },
                     [](const wire::Exit& exit) { return cat(name_of(exit.reason, wire::kExitReasons), " "); },
                     [](const auto&) { return std::string(); }},
          effect);
    }
  }
  std::string orders() { return std::exchange(asked, ""); }

  // Only its own deadlines wake it, as in the agent.
  void wait(Millis duration) {
    const Time end = now + duration;
    while (server->deadline() <= end) {
      now = std::max(now, server->deadline());
      step(nullptr);
    }
    now = end;
  }

  void launch() {
    step([](Server& s) { s.prepared({}); });
    step([](Server& s) { s.launched({}); });
    orders();
  }
  void boot(bool in_fleet = true) {
    server = std::make_unique<Server>(session::Setup{.fleet_member = in_fleet, .wraps_game = true}, config, now);
    step(&Server::boot);
    launch();
  }
  void game_exits(int code) {
    step([&](Server& s) { s.exited({code}); });
    step(&Server::stopped);
  }

  template <typename Grant>
  std::string code_of(const Grant& grant) {
    std::string code = "ok";
    step([&](Server& s) {
      if (const auto outcome = grant(s); !outcome) code = outcome.error().code.str();
    });
    return code;
  }
  std::string allocate(const char* id) {
    return code_of([&](Server& s) { return s.allocate({AllocationId(id), {{"sessions", 1}}}); });
  }
  std::string backfill(const char* id, int64_t seats) {
    return code_of([&](Server& s) { return s.backfill({AllocationId(id), AllocationId("a1"), seats}); });
  }
  std::string reserve(const char* id, int64_t seats) {
    return code_of([&](Server& s) { return s.reserve({ReservationId(id), seats}); });
  }
  void offer(int64_t seats) {
    step([&](Server& s) { s.publish_joinable({AllocationId("a1"), "q", seats, {}, {}, 60s}); });
  }
  void set_players(int64_t count) {
    code_of([&](Server& s) { return s.patch_counter("players", {.count = count}); });
  }
  void poll(std::optional<int64_t> count) {
    step([&](Server& s) { s.counted_players(count); });
  }
  void become_ready() {
    step(&Server::mark_integrated);
    step(&Server::ready);
  }
  int64_t free_seats() const { return server->status().counters.at("players").free; }
  int64_t open_seats() const {
    return server->status().joinable.value_or(wire::JoinableStatus{.record = {.open_seats = -1}}).record.open_seats;
  }
};

TEST_F(Scenario, QuickCrashesWaitLongerEachTimeForEver) {
  boot();
  for (const int seconds : {0, 1, 2, 4, 8, 16, 32, 60, 60}) {
    game_exits(1);
    if (seconds > 0) {
      wait(Seconds(seconds) - 1ms);
      ASSERT_EQ(orders(), "crashed ");
      wait(1ms);
    }
    ASSERT_TRUE(orders().ends_with("prepare ")) << seconds;
    launch();
  }
  allocate("a1");
  game_exits(1);
  EXPECT_EQ(orders(), "crashed prepare ") << "a process that had a session is restarted at once";
  launch();
  step(&Server::shutdown);
  game_exits(1);
  EXPECT_EQ(orders(), "requested prepare ");
  launch();
  step(&Server::shutdown);
  game_exits(0);
  EXPECT_EQ(orders(), "requested ") << "Shutdown() with no match counts as a crash does";
  code_of([](Server& s) { return s.recycle_now(); });
  EXPECT_EQ(orders(), "prepare ") << "but an operator does not wait";
}

TEST_F(Scenario, TheGraceAfterShutdownRunsFromItsAnswer) {
  config.stop.shutdown_grace = 5s;
  boot();
  step(&Server::shutdown);
  step(&Server::shutdown_answered);
  wait(4999ms);
  step(&Server::shutdown_answered);
  EXPECT_EQ(orders(), "");
  wait(1ms);
  EXPECT_EQ(orders(), "stop ");
}

TEST_F(Scenario, ARetiringServerLeavesOnlyOnceItIsNotInUseAndGivesUpOnAHungGame) {
  config.health = {.check = config::Check::sdk, .session_grace = 1h};
  boot();
  become_ready();
  allocate("a1");
  step([](Server& s) { s.retire({.exit = true}); });
  wait(1h);
  EXPECT_EQ(orders(), "");
  wait(30s);
  EXPECT_EQ(orders(), "stop ");
  game_exits(143);
  EXPECT_EQ(orders(), "unhealthy close finish:0 ");
}

TEST_F(Scenario, AGameWhoseSdkHasHungUpIsRestartedOnlyWhileItIsIdle) {
  const Server::Event hang_up = [](Server& s) { s.set_hung_up(true); };
  boot();
  become_ready();
  step(hang_up);
  wait(config.start_timeout() - 1s);
  EXPECT_EQ(orders() + allocate("a1"), "draining");
  wait(1s);
  EXPECT_EQ(orders(), "stop ");

  boot();
  become_ready();
  allocate("a1");
  step(hang_up);
  wait(24h);
  EXPECT_EQ(orders(), "");
}

TEST_F(Scenario, AHangUpDoesNotHideThatItsChecksFail) {
  config.health = {.check = config::Check::sdk, .session_grace = 1h};
  boot();
  become_ready();
  allocate("a1");
  step([](Server& s) { s.set_hung_up(true); });
  EXPECT_EQ(server->lifecycle().reason, wire::Reason::booting);
  wait(30min);
  EXPECT_EQ(server->lifecycle().reason, wire::Reason::unhealthy);
}

TEST_F(Scenario, AnOperatorCanEndTheMatchOfAServerThatMustLeave) {
  boot();
  become_ready();
  allocate("a1");
  step([](Server& s) { EXPECT_TRUE(s.leave({})); });
  step([](Server& s) { EXPECT_FALSE(s.recycle_now({.only_if_idle = true})); });
  EXPECT_EQ(orders(), "");
  step([](Server& s) { EXPECT_TRUE(s.recycle_now({})); });
  EXPECT_EQ(orders(), "stop ");
  game_exits(143);
  EXPECT_EQ(orders(), "requested close finish:0 ");
}

TEST_F(Scenario, EachCrashedMatchInARowDoublesHowLongOthersGoFirst) {
  boot();
  for (const Seconds cooldown : {30s, 60s, 120s, 0s, 30s}) {
    allocate(cat("a", epoch_ms(now)).c_str());
    game_exits(cooldown > 0s ? 139 : 0);
    launch();
    wait(std::max<Millis>(cooldown - 1ms, 0ms));
    EXPECT_EQ(server->status().last_resort, cooldown > 0s);
    wait(1ms);
    EXPECT_EQ(server->status().detail, "");
  }
}

TEST_F(Scenario, APrivateMatchTakesNoQuickJoinButStillTakesAHoldThatNamesItsServer) {
  boot();
  code_of([](Server& s) { return s.allocate({AllocationId("a1"), {{"sessions", 1}}, {}, true}); });
  EXPECT_EQ(code_of([](Server& s) { return s.reserve({.id = ReservationId("r1"), .is_quick_join = true}); }),
            "no_seats");
  EXPECT_EQ(reserve("r2", 1), "ok");
}

TEST_F(Scenario, TheLadderWaitsForShutdownsAnswerButNotForLong) {
  boot();
  step(&Server::shutdown);
  EXPECT_EQ(orders() + allocate("a1"), "draining");
  wait(1s);
  EXPECT_EQ(orders(), "stop ");
}

TEST_F(Scenario, AContainerStopDuringARecycleCarriesOnItsLadderAndCancelsTheRestart) {
  boot();
  code_of([](Server& s) { return s.recycle_now(); });
  step(&Server::stop_container);
  wait(2s);
  game_exits(0);
  EXPECT_EQ(orders(), "stop close requested finish:0 ");
}

// In the two seconds that a stop may spend on telling Discovery, a player could join.
TEST_F(Scenario, AMatchThatRunsEmptyJustAsTheContainerStopsIsEndedAtOnce) {
  config.stop.wait_for_sessions = 100s;
  config.recycle.empty = 10s;
  boot();
  set_players(0);
  allocate("a1");
  wait(9500ms);
  step(&Server::stop_container);
  wait(500ms);
  EXPECT_EQ(orders(), "close stop ");
}

TEST_F(Scenario, AContainerStopWaitsForMatchesOnlySoLong) {
  config.stop.wait_for_sessions = 100s;
  boot();
  allocate("a1");
  step(&Server::stop_container);
  step(&Server::drain_announced);
  wait(99s);
  EXPECT_EQ(orders(), "");
  wait(1s);
  EXPECT_EQ(orders(), "close stop ");
}

TEST_F(Scenario, AHungGameGetsItsSessionsGraceAndIsRecycledOnlyInAFleet) {
  config.health.check = config::Check::exec;
  for (const bool in_fleet : {true, false}) {
    boot(in_fleet);
    const auto probe = [&](bool passed, int times) {
      while (times-- > 0) step([&](Server& s) { s.probed(passed); });
    };
    probe(false, 10);
    probe(true, 1);
    ASSERT_EQ(allocate("a1"), "ok") << "misses count only once it has been ready";
    probe(false, 2);
    EXPECT_EQ(server->lifecycle().state, wire::State::in_session);
    probe(false, 4);
    wait(299s);
    EXPECT_EQ(orders() + allocate("a2"), "draining");
    wait(1s);
    EXPECT_EQ(orders(), in_fleet ? "stop " : "");
  }
}

TEST_F(Scenario, AConsoleEmptiesAMatchOnlyByAnsweringZeroThroughout) {
  config.recycle.empty = 10s;
  config.integration.rcon.command = "status";
  boot();
  allocate("a1");
  wait(1h);
  poll(0);
  wait(9s);
  poll(std::nullopt);
  wait(1h);
  EXPECT_EQ(server->status().detail, "emptySeconds waits: the console gives no player count");
  poll(0);
  wait(1h);
  EXPECT_EQ(orders(), "") << "players may have come since the last poll";
  poll(0);
  EXPECT_EQ(orders(), "stop ");
}

TEST_F(Scenario, AServerWhoseCountingFailsStaysAsOccupiedAsItWas) {
  config.integration.rcon.command = "status";
  boot();
  poll(7);
  for (int miss = 0; miss < 10; ++miss) poll(std::nullopt);
  EXPECT_TRUE(server->status().in_use);
  EXPECT_EQ(reserve("r1", 2), "no_seats");
}

TEST_F(Scenario, AGamesCountStartsAtZeroOnlyOnceItHasWrittenOne) {
  config.recycle.empty = 10s;
  boot();
  become_ready();
  code_of([](Server& s) { return s.patch_counter("players", {.capacity = 6}); });
  allocate("a1");
  wait(1h);
  EXPECT_EQ(orders(), "");
  set_players(1);
  game_exits(0);
  launch();
  become_ready();
  allocate("a2");
  wait(10s);
  EXPECT_EQ(orders(), "stop ");
}

TEST_F(Scenario, HeldSeatsAndJoinersKeepAMatchFromBeingEmpty) {
  config.recycle.empty = 1s;
  boot();
  set_players(0);
  allocate("a1");
  offer(2);
  reserve("r1", 1);
  wait(59s);
  backfill("b1", 1);
  wait(60s);
  EXPECT_EQ(orders(), "");
  wait(1s);
  EXPECT_EQ(orders(), "stop ");
}

TEST_F(Scenario, APlayerWithNoSessionIsSparedByAStopAStartTimeoutAndACalledOffMatch) {
  config.stop.wait_for_sessions = 2h;
  const std::vector<Server::Event> threats = {&Server::stop_container, &Server::mark_integrated,
                                              [](Server& s) { std::ignore = s.cancel(AllocationId("a1")); }};
  for (const Server::Event& threat : threats) {
    boot();
    set_players(1);
    allocate("a1");
    step(threat);
    step([](Server& s) { s.end_session(AllocationId("a1")); });
    wait(1h);
    EXPECT_EQ(orders() + allocate("a2"), "draining");
    set_players(0);
    EXPECT_TRUE(orders().ends_with("stop "));
  }
}

TEST_F(Scenario, ARecordIsRenewedAsLoweredUntilOneAsksTooMuch) {
  boot();
  allocate("a1");
  EXPECT_EQ(backfill("b0", 1), "seats_unavailable");
  offer(5);
  EXPECT_EQ(backfill("b1", 2) + backfill("b1", 2), "okok");
  wait(1h);
  EXPECT_EQ(open_seats(), 3);
  offer(9);
  wait(59s);
  EXPECT_EQ(open_seats(), 3);
  wait(1s);
  EXPECT_EQ(open_seats(), -1);
}

TEST_F(Scenario, JoinersArePendingUntilTheyArriveOrAMinutePassesAndHoldsCountUntilTheyEnd) {
  boot();
  allocate("a1");
  offer(8);
  ASSERT_EQ(reserve("r1", 3), "ok");
  EXPECT_EQ(backfill("b1", 6), "counter_full");
  wait(10s);
  ASSERT_EQ(backfill("b1", 4), "ok");
  set_players(3);
  EXPECT_EQ(free_seats(), 1);
  EXPECT_EQ(reserve("r2", 2), "no_seats");
  wait(50s);
  EXPECT_EQ(free_seats(), 4);
  wait(10s);
  EXPECT_EQ(free_seats(), 5);
  EXPECT_EQ(reserve("r1", 1), "allocation_reused");
}

TEST_F(Scenario, AHoldThatTakesThePlaceOfAnotherIsNotGivenSeatsThatPlayersHaveFilled) {
  boot();
  set_players(6);
  const auto hold_as = [&](const std::string& player) {
    return code_of([&](Server& s) {
      wire::HoldSeats hold{.id = ReservationId("r1"), .seats = 2, .ttl = 60s};
      hold.owner_player_id = player;
      return s.reserve(hold);
    });
  };
  ASSERT_EQ(hold_as("pat"), "ok");
  set_players(8);
  EXPECT_EQ(hold_as(""), "no_seats");
  set_players(6);
  EXPECT_EQ(hold_as(""), "ok");
}

TEST_F(Scenario, AReservationLapsesUnlessAnotherStateCallComesFirst) {
  config.integration.profile = config::Profile::agones;
  config.health.check = config::Check::process;
  boot();
  const auto state = [&] { return name_of(server->view()->stage.state, kGameStates); };
  step([](Server& s) { s.reserve_self(10); });
  EXPECT_EQ(allocate("a1"), "draining");
  wait(9s);
  step([](Server& s) { s.reserve_self(10); });
  wait(9s);
  EXPECT_EQ(state(), "Reserved");
  wait(1s);
  EXPECT_EQ(state(), "Ready");

  step([](Server& s) { s.reserve_self(10); });
  step(&Server::allocate_self);
  wait(1h);
  EXPECT_EQ(state(), "Allocated");
  step([](Server& s) { s.reserve_self(INT64_MAX); });
  wait(1000h);
  EXPECT_EQ(state(), "Reserved");
}

TEST_F(Scenario, ASelectionIsAppliedOnceAndNeverAfterItsReceiptWasRefused) {
  boot();
  const auto code = [&](const auto& ask) {
    return code_of([&](Server& s) {
      const wire::Reply reply = ask(s);
      return reply ? Result<>() : reply.error();
    });
  };
  const auto select = [&](const char* id, const char* joins) {
    const wire::Select request{AllocationId(id), AllocationId(joins), {}, {.counters = {{"players", {.change = 1}}}}};
    return code([&](Server& s) { return s.select(request); });
  };
  const auto receipt = [&](const char* id) { return code([&](Server& s) { return s.receipt(AllocationId(id)); }); };
  EXPECT_EQ(select("a1", ""), "ok");
  EXPECT_EQ(select("a1", ""), "ok");
  EXPECT_EQ(select("a2", ""), "no_match");
  EXPECT_EQ(select("a3", "a0"), "no_match");
  EXPECT_EQ(receipt("a4"), "unknown_allocation");
  EXPECT_EQ(select("a4", "a1"), "unknown_allocation");
  EXPECT_EQ(select("a5", "a1"), "ok");
  EXPECT_EQ(server->ledger().players().count, 2);
  EXPECT_EQ(receipt("a5"), "ok");
  game_exits(1);
  EXPECT_EQ(receipt("a5"), "unknown_allocation");
}

TEST(AgonesRules, ListsAndCountersStayWithinTheirCapacityAndARefusalChangesNothing) {
  Random random(1);
  Lists lists;
  lists.declare({{"a", {4}}});
  Counters counters;
  counters.declare({{"a", 4}});
  const auto value = [&] { return cat(random.between(0, 6)); };
  const auto number = [&] { return random.one_in(9) ? static_cast<int64_t>(random.next()) : random.between(-2, 6); };
  const auto perhaps = [&] { return random.one_in(2) ? std::optional(number()) : std::nullopt; };
  const std::vector<std::function<Result<>()>> changes = {
      [&] { return lists.add("a", value()); },
      [&] { return lists.remove("a", value()); },
      [&] { return lists.update("a", {perhaps(), wire::Values{value(), value(), value()}}); },
      [&] { return lists.apply({{"a", {random.between(0, 5), {value(), value()}, {value()}}}}); },
      [&] { return counters.update("a", {perhaps(), perhaps(), perhaps()}); },
      [&] {
        counters.apply({{"a", {.change = number()}}});
        return Result<>();
      }};
  for (int turn = 0; turn < 20'000; ++turn) {
    const std::pair before{*lists.find("a"), *counters.find("a")};
    const Result<> outcome = changes[random.next() % changes.size()]();
    const std::pair after{*lists.find("a"), *counters.find("a")};
    const auto& [list, counter] = after;
    ASSERT_TRUE(outcome || after == before) << turn;
    ASSERT_GE(list.room(), 0) << turn;
    ASSERT_EQ(std::set(list.values.begin(), list.values.end()).size(), list.values.size()) << turn;
    ASSERT_EQ(std::clamp<int64_t>(counter.count, 0, counter.capacity), counter.count) << turn;
  }
}

TEST_F(Scenario, SessionsAndHoldsHaveLimits) {
  config.counters = {{"players", 10'000}, {"sessions", 10'000}};
  boot();
  for (int count = 0; count < 256; ++count) ASSERT_EQ(allocate(cat("a", count).c_str()), "ok");
  EXPECT_EQ(allocate("more"), "no_capacity");
  for (int count = 0; count < 1000; ++count) ASSERT_EQ(reserve(cat("r", count).c_str(), 1), "ok");
  EXPECT_EQ(reserve("more", 1), "no_seats");
}

TEST_F(Scenario, WhateverHappensTheViewTheStatusAndTheCountersAgree) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    boot();
    for (int turn = 0; turn < 100; ++turn) {
      const std::string id = cat("a", random.between(1, 12));
      switch (random.between(0, 7)) {
        case 0: allocate(id.c_str()); break;
        case 1: backfill(id.c_str(), random.between(1, 3)); break;
        case 2: reserve(id.c_str(), random.between(1, 3)); break;
        case 3: offer(random.between(0, 9)); break;
        case 4: set_players(random.between(0, 10)); break;
        case 5: step([&](Server& s) { s.end_session(AllocationId(id)); }); break;
        default: wait(Seconds(random.between(0, 40)));
      }
      const View& view = *server->view();
      const auto status = read_json(to_json(server->status()), wire::read_status);
      const int64_t players = server->ledger().counters().all().at("players").count;
      ASSERT_TRUE(status && view.counters.at("players").count == players &&
                  status->counters.at("players").count == std::min<int64_t>(players, 8) &&
                  view.counters.at("sessions").count == std::ssize(status->sessions) && status->sessions.size() <= 2 &&
                  (view.stage.state == GameState::allocated) == (status->lifecycle.state == wire::State::in_session) &&
                  server->deadline() > now)
          << "seed " << seed << ", turn " << turn;
    }
  }
}

TEST_F(Scenario, ANewLimitOnSessionsSparesThoseThatRun) {
  boot();
  allocate("a1");
  wait(5min);
  config.recycle.max_session = 2min;
  step([&](Server& s) { s.configure(config, ""); });
  allocate("a2");
  wait(1h);
  ASSERT_EQ(server->status().sessions.size(), 1);
  EXPECT_EQ(server->status().sessions.front().id, AllocationId("a1"));
  EXPECT_EQ(orders(), "");
}

TEST_F(Scenario, AShortDeadlineLeavesTheMatchAThirdOfIt) {
  boot();
  allocate("a1");
  step([&](Server& s) { s.leave_by(now + 45s); });
  wait(14s);
  EXPECT_EQ(orders(), "");
  wait(1s);
  EXPECT_EQ(orders(), "stop ");
}

}  // namespace

}  // namespace fleet::session
