// When a peer is pinged, and when it counts as silent.

#include "wire/silence_watch.h"

#include <gtest/gtest.h>

namespace fleet::wire {

namespace {

// Unlike the simulation's, its process can be paused.
class PausableClock final : public Scheduler {
 public:
  Time now() const override { return now_; }
  void post(Task /*task*/) override {}

  void pause_for(Millis duration) {
    now_ += duration;
    run_due();
  }
  void run_for(Millis duration) {
    for (Millis passed = 0ms; passed < duration; passed += 100ms) pause_for(100ms);
  }

 private:
  void wake_by(Time /*time*/) override {}

  Time now_;
};

struct PingCounter final : MessageSocket {
  void start(Events /*events*/) override {}
  void send(std::string /*message*/) override {}
  void ping() override { ++pings; }
  void close(Code /*code*/, const std::string& /*reason*/) override {}
  size_t queued_bytes() const override { return 0; }

  int pings = 0;
};

struct Silence : ::testing::Test {
  using Heard = std::vector<Hearing>;

  SilenceWatch watch_with(std::optional<Millis> period) {
    return {clock, socket, period, [this](Hearing hearing) { heard.push_back(hearing); }};
  }

  PausableClock clock;
  PingCounter socket;
  Heard heard;
};

TEST_F(Silence, APeerThatAnswersInTimeIsNeverPinged) {
  SilenceWatch watch = watch_with(std::nullopt);
  for (int request = 0; request < 100; ++request) {
    watch.set_owes_reply(true);
    clock.run_for(400ms);
    watch.set_owes_reply(false);
    clock.run_for(10s);
  }
  EXPECT_EQ(socket.pings, 0);
}

TEST_F(Silence, ASlowRequestCostsOnePingAndNoSuspicion) {
  SilenceWatch watch = watch_with(std::nullopt);
  watch.set_owes_reply(true);
  clock.run_for(600ms);
  watch.heard(true);
  clock.run_for(60s);
  EXPECT_EQ(socket.pings, 1);
  EXPECT_EQ(heard, Heard());
}

TEST_F(Silence, ARequestThatFollowsAPingIsWatchedAfterItsPong) {
  SilenceWatch watch = watch_with(std::nullopt);
  watch.check();
  watch.set_owes_reply(true);
  watch.heard(true);
  clock.run_for(3500ms);
  EXPECT_EQ(heard, (Heard{Hearing::overdue, Hearing::silent}));
}

TEST_F(Silence, WithAPeriodItIsFoundUnaskedAndAnyFrameEndsIt) {
  SilenceWatch watch = watch_with(4s);
  clock.run_for(6900ms);
  EXPECT_EQ(heard, Heard{Hearing::overdue});
  clock.run_for(100ms);
  EXPECT_EQ(heard.back(), Hearing::silent);
  clock.run_for(30s);
  watch.heard(false);
  EXPECT_EQ(heard, (Heard{Hearing::overdue, Hearing::silent, Hearing::back}));
}

TEST_F(Silence, FramesAheadOfThePongAreSignsOfLife) {
  SilenceWatch watch = watch_with(std::nullopt);
  watch.check();
  for (int frame = 0; frame < 100; ++frame) {
    watch.heard(false);
    clock.run_for(400ms);
  }
  EXPECT_EQ(heard, Heard());
}

TEST_F(Silence, OurOwnPauseIsOneStep) {
  SilenceWatch watch = watch_with(std::nullopt);
  watch.check();
  clock.pause_for(30s);
  clock.run_for(2s);
  EXPECT_EQ(heard, Heard{Hearing::overdue});
}

}  // namespace

}  // namespace fleet::wire
