// How long a game may take to bind its port.

#include <gtest/gtest.h>

#include "session/server.h"

namespace fleet::session {

namespace {

struct GamePort : ::testing::Test {
  const Time start{1'790'000'000s};
  Server server{{.fleet_member = true, .wraps_game = true}, {.has_port = true}, start};

  void SetUp() override {
    server.step(start, &Server::boot);
    server.step(start, [](Server& s) { s.prepared({}); });
    server.step(start, [](Server& s) { s.launched({}); });
  }

  bool is_stopped_after(Millis wait) {
    const Effects effects = server.step(start + wait, nullptr);
    return std::ranges::any_of(effects, [](const Effect& one) { return std::holds_alternative<StopGame>(one); });
  }
};

TEST_F(GamePort, AGameThatNeverBindsItIsNotStopped) {
  EXPECT_FALSE(is_stopped_after(24h));
  EXPECT_EQ(server.lifecycle().reason, wire::Reason::booting);
}

TEST_F(GamePort, AGameThatUsesTheSdkStillHasTenMinutesToCallReady) {
  server.step(start, &Server::mark_integrated);
  EXPECT_FALSE(is_stopped_after(599s));
  EXPECT_TRUE(is_stopped_after(600s));
}

TEST_F(GamePort, AGameOfTheWrongFamilyIsNotStopped) {
  server.step(start, [](Server& s) {
    s.set_observed_address("2001:db8::7");
    s.saw_port({.holder = PortStatus::Holder::game, .takes_v6 = false});
  });
  EXPECT_FALSE(is_stopped_after(24h));
  EXPECT_EQ(server.lifecycle().reason, wire::Reason::unhealthy);
}

}  // namespace

}  // namespace fleet::session
