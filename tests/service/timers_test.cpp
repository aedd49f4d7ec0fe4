// Discovery's timers, on a clock that the test turns. The store is the simulation's.

#include <gtest/gtest.h>

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::service {

namespace {

using test::kApp;
using test::kBackend;

struct OneInstance : ::testing::Test {
  test::World world;
  test::StoreServer store;
  test::Instance instance{world, store, 1, [] { return 0ms; }};
  Service& service = instance.service;
  test::Process process{world};
  std::shared_ptr<test::Wire> wire;
  bool reachable = true;
  test::ModelAgent agent{
      process, "gs-1", {}, 1, {.dial = [this](const auto& done) { process.post([this, done] { answer(done); }); }}};

  void SetUp() override {
    instance.store.open();
    world.run_for(1s);
  }

  void answer(const std::function<void(Dialled)>& done) {
    if (!reachable) return done({.problem = "no route"});
    wire = std::make_shared<test::Wire>(world, [] { return 0ms; });
    service.gateway.accept(kApp, wire->end(1), {"192.0.2.1"});
    done({wire->end(0)});
  }

  const Server* server() { return service.context.fleets[kApp].find(ServerId("gs-1")); }

  std::string allocate(Millis wait = 5s) {
    std::string outcome;
    service.allocator.allocate(
        kApp, "key", {.claims = {{"sessions", 1}}}, {}, {[&](const Result<Json>& answer) {
          outcome = !answer ? answer.error().code.str() : (*answer)["replayed"].is_true() ? "replayed" : "granted";
        }});
    world.run_for(wait);
    return outcome;
  }
};

TEST_F(OneInstance, AHelloThatWasStoredThoughItSeemedToFailLeavesNoServerThatLooksConnected) {
  const std::string key = ServerRegistry::record_key(kApp, ServerId("gs-1")).str();
  const std::string hello = store.data.records.at(key).value;
  reachable = false;
  wire->cut({true, true});
  world.run_for(1s);
  instance.store.disconnect();
  store.data.records.at(key) = {hello, ++store.revision};
  world.run_for(25s);
  EXPECT_FALSE((*Json::parse(store.data.records.at(key).value))["hung_up_at"].is_null());
}

TEST_F(OneInstance, ASilentAgentIsDroppedAfterFortyFiveSecondsAndForgottenTenMinutesLater) {
  reachable = false;
  wire->cut({false, false});
  world.run_for(43s);
  EXPECT_TRUE(server()->connected());
  world.run_for(600s);
  EXPECT_EQ(server()->lifecycle().reason, wire::Reason::disconnected);
  world.run_for(12s);
  EXPECT_EQ(server(), nullptr);
}

TEST_F(OneInstance, AKeyReplaysForTenMinutes) {
  EXPECT_EQ(allocate(), "granted");
  world.run_for(590s);
  EXPECT_EQ(allocate(), "replayed");
  world.run_for(1s);
  EXPECT_EQ(allocate(), "no_capacity");
}

TEST_F(OneInstance, AnAttemptIsAbandonedWithinSixSecondsAndItsMatchEndedWhenItShowsUp) {
  reachable = false;
  wire->stall(1, 1h);
  EXPECT_EQ(allocate(6s), "no_capacity");
  world.run_for(56s);
  ASSERT_EQ(agent.server().status().sessions.size(), 1);
  reachable = true;
  world.run_for(40s);
  EXPECT_EQ(server()->lifecycle().state, wire::State::ready);
}

TEST_F(OneInstance, AnAgentThatIsAskedAndSilentIsCutOffUntilItsNextFrame) {
  const uint64_t sockets = service.gateway.accepted();
  wire->stall(0, 10s);
  service.router.ask({kApp, ServerId("gs-1")}, wire::GetStatus{}, nullptr);
  world.run_for(3400ms);
  EXPECT_TRUE(server()->connected());
  world.run_for(200ms);
  EXPECT_FALSE(server()->connected());
  world.run_for(6500ms);
  EXPECT_TRUE(server()->connected());
  EXPECT_EQ(service.gateway.accepted(), sockets);
}

TEST_F(OneInstance, AnAttemptFromBeforeALossOfDataOutwaitsItsSilentServer) {
  reachable = false;
  wire->stall(1, 1h);
  service.allocator.allocate(kApp, "key", {.claims = {{"sessions", 1}}}, {}, {[](const auto&) {}});
  world.run_for(100ms);
  store.return_with(store.data);
  instance.store.disconnect();
  world.run_for(10s);
  EXPECT_EQ(allocate(8s), "agent_push_unavailable");
  reachable = true;
  world.run_for(60s);
  EXPECT_EQ(allocate(), "replayed");
}

struct CallerHangsUp : OneInstance {
  // Once its request is on the way to the agent.
  void SetUp() override {
    OneInstance::SetUp();
    wire->stall(0, 100ms);
    service.allocator.allocate(
        kApp, "key", {.claims = {{"sessions", 1}}}, {},
        {[](const auto&) {}, [this, gone_at = world.now() + 50ms] { return world.now() < gone_at; }});
    world.run_for(59s);
    ASSERT_EQ(agent.server().status().sessions.size(), 1);
  }
};

TEST_F(CallerHangsUp, ItsMatchIsEndedAfterAMinute) {
  world.run_for(3s);
  EXPECT_TRUE(agent.server().status().sessions.empty());
}

TEST_F(CallerHangsUp, ItsMatchIsKeptIfTheKeyIsAskedAgainInTime) {
  EXPECT_EQ(allocate(), "replayed");
  world.run_for(300s);
  EXPECT_EQ(agent.server().status().sessions.size(), 1);
}

TEST_F(OneInstance, ARetirementRunsOutOnlyAfterThirtyDaysAway) {
  const Key key = Retirements::key(kApp, ServerId("gs-1"));
  const auto lifetime = [&] { return store.data.records.at(key.str()).expires_at - world.now(); };
  service.operations.retire({kApp, ServerId("gs-1")}, false, [](const auto&) {});
  world.run_for(60s);
  EXPECT_EQ(store.data.records.at(key.str()).expires_at, kNever);

  reachable = false;
  wire->cut({true, true});
  world.run_for(700s);
  EXPECT_EQ(std::chrono::round<std::chrono::hours>(lifetime()), 30 * 24h);

  reachable = true;
  world.run_for(60s);
  EXPECT_EQ(store.data.records.at(key.str()).expires_at, kNever);
  EXPECT_EQ(server()->lifecycle().reason, wire::Reason::retiring);
}

TEST_F(OneInstance, ATicketLivesFiveMinutes) {
  service.tickets.create(kBackend, {.id = TicketId("t1"), .session_size = 2}, {}, [](const auto&) {});
  world.run_for(299s);
  EXPECT_EQ((*service.tickets.find(kBackend, TicketId("t1")))["expiresIn"].integer(), 1);
  world.run_for(1s);
  EXPECT_FALSE(service.tickets.find(kBackend, TicketId("t1")));
  EXPECT_TRUE(service.tickets.queued(kApp).empty());
}

TEST_F(OneInstance, ATicketsExpiryIsAnnouncedOnceEvenIfItsIdComesAgainAtThatMoment) {
  const auto create = [&](const char* id) {
    service.tickets.create(kBackend, {.id = TicketId(id), .queue = id, .session_size = 2}, {}, [](const auto&) {});
  };
  create("left");
  create("again");
  bool was_woken = false;
  world.run_for(299s);
  service.tickets.await_change(kBackend, TicketId("left"), 60s, [&] { was_woken = true; });
  world.run_for(1s);
  create("again");
  world.run_for(10s);
  EXPECT_TRUE(was_woken);
  EXPECT_TRUE(service.tickets.find(kBackend, TicketId("again")));
  const auto is_an_expiry = [](const auto& entry) {
    return entry.second.text.starts_with(R"({"type":"ticket.expired")");
  };
  EXPECT_EQ(std::ranges::count_if(store.data.history.entries, is_an_expiry), 2);
}

}  // namespace

}  // namespace fleet::service
