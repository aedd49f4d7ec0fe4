// An agent socket's budget of frames, on a clock that the test turns.

#include "wire/peer.h"

#include <gtest/gtest.h>

#include "support/wire.h"

namespace fleet::wire {

namespace {

struct FrameBudget : ::testing::Test {
  test::World world;
  test::Process process{world};
  std::shared_ptr<test::Wire> line = std::make_shared<test::Wire>(world, [] { return 0ms; });
  std::unique_ptr<MessageSocket> agent = line->end(0);
  Peer peer{process, Peer::kAgent, line->end(1), {.hello = [](auto&) {}, .report = [](auto&) {}, .gone = [](auto&) {}}};
  std::string closed_for;

  void SetUp() override {
    agent->start({.message = [](std::string_view) {},
                  .pulse = [](bool) {},
                  .closed = [this](uint16_t, const std::string& reason) { closed_for = reason; }});
    agent->send(R"({"type": "hello"})");
    world.run_for(1s);
  }

  void send_and_wait_a_second(int frames) {
    for (int sent = 0; sent < frames; ++sent) agent->send(R"({"type": "chatter"})");
    world.run_for(1s);
  }
};

TEST_F(FrameBudget, ABurstOfFiveThousandAndTwoThousandASecondPassButNoMore) {
  for (const int frames : {5000, 2000, 2000}) send_and_wait_a_second(frames);
  EXPECT_EQ(closed_for, "");
  send_and_wait_a_second(2001);
  EXPECT_EQ(closed_for, "rate_limited");
}

TEST_F(FrameBudget, QuietEarnsNoLargerBurst) {
  world.run_for(30s);
  send_and_wait_a_second(5001);
  EXPECT_EQ(closed_for, "rate_limited");
}

}  // namespace

}  // namespace fleet::wire
