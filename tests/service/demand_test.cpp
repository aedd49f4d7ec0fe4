// Matches that wait for a server: which pools they are counted for, and how often that is told.

#include <gtest/gtest.h>

#include "base/text.h"
#include "simulation/backend.h"

namespace fleet::service {

namespace {

using test::kApp;

PoolKey pool_in(const std::string& location) { return {"arena", 1, location}; }

Offer offer_in(const std::string& location, int64_t room) {
  return {pool_in(location), "1", {{"deployment", "arena"}, {"location", location}}, room};
}

Requirements only_in(const std::string& location) { return {.filters = {.meta = {{"location", location}}}}; }

TEST(WaitingMatches, FillTheBetterOfferFirstAndLeaveTheExcessWithIt) {
  WaitingMatches matches;
  matches.set_offers({offer_in("east", 2), offer_in("west", 1)});
  for (int number = 0; number < 5; ++number) matches.add(cat(number), {});
  EXPECT_EQ(matches.count({}), (Waiting{{pool_in("east"), 4}, {pool_in("west"), 1}}));
}

TEST(WaitingMatches, LeaveRoomToThoseWithNoOtherChoice) {
  WaitingMatches matches;
  matches.set_offers({offer_in("east", 1), offer_in("west", 1)});
  matches.add("anywhere", {});
  matches.add("east", only_in("east"));
  EXPECT_EQ(matches.count({}), (Waiting{{pool_in("east"), 1}, {pool_in("west"), 1}}));
}

TEST(WaitingMatches, CountAKeyOnceUntilItsLastCallHasGone) {
  WaitingMatches matches;
  matches.set_offers({offer_in("east", 9)});
  matches.add("key", {});
  matches.add("key", {});
  matches.remove("key");
  EXPECT_EQ(matches.count({}), (Waiting{{pool_in("east"), 1}}));
  matches.remove("key");
  EXPECT_EQ(matches.count({}), Waiting());
}

TEST(WaitingMatches, FollowTheOffers) {
  WaitingMatches matches;
  matches.add("key", only_in("west"));
  matches.set_offers({offer_in("east", 1)});
  EXPECT_EQ(matches.count({}), Waiting());
  matches.set_offers({offer_in("east", 1), offer_in("west", 0)});
  EXPECT_EQ(matches.count({}), (Waiting{{pool_in("west"), 1}}));
}

// With no planner, whose offers would replace the test's.
struct Waiters : ::testing::Test {
  test::World world;
  test::StoreServer server;
  test::Process process{world};
  test::StoreClient store{world, process, server, "one", [] { return 0ms; }};
  Service service{process, store, Random(1), [](const LogEntry&) {}};
  Demand& demand = service.demand;

  void SetUp() override {
    store.open();
    world.run_for(1s);
  }
};

TEST_F(Waiters, AThousandAreEachLookedAtAFewTimesASecondAndToldOfTogether) {
  constexpr int kCount = 1000;
  std::vector<Offer> offers;
  offers.reserve(kCount);
  for (int number = 0; number < kCount; ++number) offers.push_back(offer_in(cat(number), 1));
  demand.set_offers(kApp, offers);
  int announcements = 0;
  int looks = 0;
  int resumed_in_time = 0;
  demand.on_waiting([&](const std::string&) { ++announcements; });
  for (int number = 0; number < kCount; ++number) {
    const Time until = world.now() + 2s;
    const auto can_go_on = [&] { return ++looks < 0; };
    const Task resume = [&, until] { resumed_in_time += world.now() == until ? 1 : 0; };
    ASSERT_TRUE(demand.add_waiter(kApp, {cat(number), only_in(cat(number)), until, can_go_on, resume}));
    world.run_for(1ms);
  }
  EXPECT_EQ(std::ssize(demand.waiting(kApp)), kCount);
  world.run_for(3s);
  EXPECT_EQ(resumed_in_time, kCount);
  EXPECT_LE(looks, 10 * kCount);
  EXPECT_LE(announcements, 40);
  EXPECT_EQ(demand.waiting(kApp), Waiting());
  EXPECT_EQ(store.text(schema::kDemand.key(kApp, "one")), "[]");
}

struct QuickJoins : Waiters {
  void SetUp() override {
    Waiters::SetUp();
    demand.set_offers(kApp, {offer_in("full", 0), offer_in("far", 5), offer_in("near", 5)});
  }

  void refuse(Selection selection, const Principal& caller = test::kBackend) {
    service.allocator.quick_join(caller, "", {.seats = 1}, std::move(selection),
                                 {[](const Result<Json>& answer) { EXPECT_FALSE(answer); }});
  }
};

TEST_F(QuickJoins, StartOneServerInTheNearestPoolWithRoomHoweverManyAsk) {
  for (int player = 0; player < 50; ++player) {
    refuse({.conditions = {{"mode", MetaFilter::Op::ne, {cat(player)}}},
            .latency = {.measured = {{"full", 5}, {"far", 90}, {"near", 30}}}});
  }
  EXPECT_EQ(demand.waiting(kApp), (Waiting{{pool_in("near"), 1}}));
  world.run_for(Demand::kLongestWait);
  EXPECT_EQ(demand.waiting(kApp), Waiting());
}

TEST_F(QuickJoins, OfPlayersStartAServerButCannotTestItsPrivateLabels) {
  Offer offer = offer_in("near", 5);
  offer.meta.emplace("mode", "duel");
  offer.has_private_labels = true;
  demand.set_offers(kApp, {offer});
  Principal player = test::kBackend;
  player.kind = Principal::Kind::player;

  refuse({.conditions = {{"mode", MetaFilter::Op::eq, {"duel"}}}}, player);
  EXPECT_EQ(demand.waiting(kApp), Waiting());
  refuse({}, player);
  EXPECT_EQ(demand.waiting(kApp), (Waiting{{pool_in("near"), 1}}));
}

TEST_F(QuickJoins, StartNoServerThatTheyWouldNotTake) {
  refuse({.version = "2"});
  refuse({.conditions = {{"mode", MetaFilter::Op::eq, {"ctf"}}}});
  refuse({.latency = {.measured = {{"near", 90}}, .ceiling = 50}});
  EXPECT_EQ(demand.waiting(kApp), Waiting());
}

TEST_F(QuickJoins, StartNoServerBesideAnIdleOneThatIsTooSmall) {
  service.context.fleets[kApp].put(
      {.identity = {.id = ServerId("small"), .version = "1"},
       .status = {.lifecycle = {wire::State::ready, wire::Reason::none}, .meta = offer_in("far", 0).meta}});
  refuse({});
  EXPECT_EQ(demand.waiting(kApp), Waiting());
}

TEST_F(QuickJoins, StartNoSecondServerWhenTheFirstIsJoinedAtOnce) {
  refuse({.latency = {.measured = {{"near", 30}}}});
  ServerIndex& fleet = service.context.fleets[kApp];
  fleet.put({.identity = {.id = ServerId("new"), .version = "1"},
             .status = {.lifecycle = {wire::State::ready, wire::Reason::none}, .meta = offer_in("near", 0).meta}});
  fleet.edit(ServerId("new"), [](Server& joined) { joined.status.in_use = true; });
  ASSERT_EQ(demand.waiting(kApp), (Waiting{{pool_in("near"), 1}}));
  world.run_for(1s);
  EXPECT_EQ(demand.waiting(kApp), Waiting());
}

TEST_F(QuickJoins, TakeNoPlaceOfAnAllocationThatWaits) {
  demand.limit_waiters(1);
  refuse({});
  EXPECT_TRUE(demand.add_waiter(kApp, {"key", {}, world.now() + 1s, [] { return false; }, [] {}}));
}

// The canary's server is in the index only, so a call that picks it is refused as `offline`, and moves on.
struct IdleCanary : Waiters {
  void SetUp() override {
    Waiters::SetUp();
    offer_old_revision(5);
    add_server("canary", true);
    server.committed = [this](const store::Store::Changes& changes) {
      for (const auto& [key, record] : changes) {
        was_picked = was_picked || (key.starts_with("attempt/") && record.value.find("canary") != std::string::npos);
      }
    };
  }

  void offer_old_revision(int64_t room) {
    Offer canary = offer_in("east", 0);
    canary.pool.revision = 2;
    demand.set_offers(kApp, {offer_in("east", room), canary});
  }

  void add_server(const char* id, bool is_canary) {
    fleet.put({.identity = {.id = ServerId(id), .version = "1"},
               .status = {.lifecycle = {wire::State::ready, wire::Reason::none},
                          .meta = offer_in("east", 0).meta,
                          .counters = {{"sessions", {0, 1, 1}}}}});
    fleet.edit(ServerId(id), [&](Server& one) {
      one.deployment_info = {.deployment = "arena", .canary_percent = 50, .is_canary = is_canary};
    });
  }

  void allocate(Millis may_wait) {
    service.allocator.allocate(kApp, "key", {.claims = {{"sessions", 1}}}, {}, {[](const auto&) {}}, may_wait);
  }

  bool is_picked_within(Millis time) {
    world.run_for(time);
    return was_picked;
  }

  ServerIndex& fleet = service.context.fleets[kApp];
  bool was_picked = false;
};

TEST_F(IdleCanary, IsSparedByAnAllocationUntilItsWaitEnds) {
  allocate(10s);
  EXPECT_FALSE(is_picked_within(9s));
  EXPECT_EQ(demand.waiting(kApp), (Waiting{{pool_in("east"), 1}}));
  EXPECT_TRUE(is_picked_within(1100ms));
}

TEST_F(IdleCanary, IsSparedByATicketForAMinute) {
  service.tickets.create(test::kBackend, {.id = TicketId("t1")}, {}, [](const auto&) {});
  EXPECT_FALSE(is_picked_within(59s));
  EXPECT_EQ((*service.tickets.find(test::kBackend, TicketId("t1")))["waitingFor"]["reason"].text(), "server");
  EXPECT_TRUE(is_picked_within(2s));
}

TEST_F(IdleCanary, IsNotSparedOnceTheOldRevisionHasNoRoom) {
  service.tickets.create(test::kBackend, {.id = TicketId("t1")}, {}, [](const auto&) {});
  EXPECT_FALSE(is_picked_within(1s));
  offer_old_revision(0);
  EXPECT_TRUE(is_picked_within(1s));
}

TEST_F(IdleCanary, IsNotSparedByACallThatCannotWait) {
  allocate(0ms);
  EXPECT_TRUE(is_picked_within(100ms));
}

TEST_F(IdleCanary, GetsAnotherServerIfItHasNoneWhenItsTurnComes) {
  fleet.erase(ServerId("canary"));
  add_server("old", false);
  const auto steer = [&] {
    service.context.canaries.steer(kApp, fleet.find(ServerId("old")), [](const auto&) { return nullptr; });
  };
  steer();
  EXPECT_EQ(demand.waiting(kApp), Waiting());
  steer();
  EXPECT_EQ(demand.waiting(kApp), (Waiting{{{"arena", 2, "east"}, 1}}));
}

}  // namespace

}  // namespace fleet::service
