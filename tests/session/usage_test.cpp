// From a match's readings to its verdict.

#include <gtest/gtest.h>
#include <numeric>

#include "service/registry/verdict.h"
#include "session/usage_recorder.h"

namespace fleet::session {

namespace {

using service::MatchTrouble;

struct MeasuredMatch {
  struct Second {
    int64_t ran_ms = 100;
    int64_t waited_ms = 0;
    int64_t memory_mb = 500;
    int64_t drops = 0;
  };

  MeasuredMatch& goes(int64_t seconds, const Second& one) {
    for (int64_t second = 0; second < seconds; ++second) {
      recorder.add({now,
                    now + 1s,
                    {{Millis(one.ran_ms), one.memory_mb << 20}},
                    {{Millis(one.ran_ms), Millis(one.waited_ms)}},
                    one.drops,
                    4});
      now += 1s;
    }
    return *this;
  }
  MeasuredMatch& rests(int64_t seconds) { return goes(seconds, Second()); }

  std::optional<MatchTrouble> trouble() const { return service::Verdict::on({.usage = recorder.summary()}).trouble; }

  Time now{1'790'000'000s};
  UsageRecorder recorder{now};
};

TEST(Usage, LoadingAMapIsNoTrouble) {
  EXPECT_EQ(MeasuredMatch().goes(20, {.ran_ms = 1000, .drops = 5}).rests(100).trouble(), std::nullopt);
}

TEST(Usage, OneSlackReadingDoesNotMakeASpinALoad) {
  EXPECT_EQ(MeasuredMatch().goes(11, {.ran_ms = 1000}).rests(1).trouble(), MatchTrouble::thread_full);
  EXPECT_EQ(MeasuredMatch().goes(9, {.ran_ms = 1000}).rests(1).goes(2, {.ran_ms = 1000}).trouble(),
            MatchTrouble::thread_full);
}

TEST(Usage, NorDoesItWhenReadingsAreFarApart) {
  MeasuredMatch match;
  match.goes(30, {.ran_ms = 1000});
  match.recorder.add({.from = match.now, .to = match.now + 5s, .thread = {{.ran = 4400ms}}});
  EXPECT_EQ(match.trouble(), MatchTrouble::thread_full);
}

TEST(Usage, ALoadWithAPauseInItIsNoTrouble) {
  EXPECT_EQ(MeasuredMatch().goes(5, {.ran_ms = 1000}).rests(1).goes(5, {.ran_ms = 1000}).rests(3).trouble(),
            std::nullopt);
}

TEST(Usage, TheSameInTheMiddleOfAMatchIs) {
  EXPECT_EQ(MeasuredMatch().rests(50).goes(4, {.ran_ms = 1000}).rests(50).trouble(), MatchTrouble::thread_full);
}

TEST(Usage, OneShortSpikeIsNoneAndManyAre) {
  MeasuredMatch match;
  EXPECT_EQ(match.rests(10).goes(2, {.waited_ms = 500}).rests(5).trouble(), std::nullopt);
  for (int spike = 0; spike < 5; ++spike) match.goes(2, {.waited_ms = 500}).rests(5);
  EXPECT_EQ(match.trouble(), MatchTrouble::starved);
}

TEST(Usage, OneBurstOfDropsIsNoTroubleThoughReadingsAreFarApart) {
  MeasuredMatch match;
  match.rests(10);
  match.recorder.add({.from = match.now, .to = match.now + 8s, .dropped_packets = 2});
  EXPECT_EQ(match.trouble(), std::nullopt);
}

TEST(Usage, MemoryThatLevelsOffIsNoLeak) {
  MeasuredMatch filling;
  MeasuredMatch leaking;
  for (int64_t minute = 0; minute < 20; ++minute) {
    filling.goes(60, {.memory_mb = 500 + (300 * std::min<int64_t>(minute, 4))});
    leaking.goes(60, {.memory_mb = 500 + (30 * minute)});
  }
  EXPECT_EQ(filling.trouble(), std::nullopt);
  EXPECT_EQ(leaking.trouble(), MatchTrouble::leak);
}

TEST(Usage, RunningOutOfMemoryNeedsNoReading) {
  EXPECT_EQ(service::Verdict::on({.exit = wire::Exit{wire::ExitReason::oom}}).trouble, MatchTrouble::out_of_memory);
}

TEST(Usage, SamplesStayFewAndLoseNothingHoweverLongTheMatch) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    Random random(seed);
    MeasuredMatch match;
    const int64_t seconds = random.between(1, 5000);
    int64_t drops = 0;
    int64_t peak = 0;
    for (int64_t second = 0; second < seconds; ++second) {
      const MeasuredMatch::Second one{.memory_mb = random.between(1, 9000), .drops = random.between(0, 9)};
      match.goes(1, one);
      drops += one.drops;
      peak = std::max(peak, one.memory_mb);
    }
    const auto usage = read_json(*Json::parse(encode(*match.recorder.summary()).dump()), wire::read_match_usage);
    ASSERT_TRUE(usage) << "seed " << seed;
    const wire::UsageSamples& samples = usage->samples;
    EXPECT_GE(std::ssize(samples.seconds), std::min<int64_t>(seconds, 60));
    EXPECT_EQ(samples.seconds.back(), seconds);
    EXPECT_EQ(std::reduce(samples.dropped_packets.begin(), samples.dropped_packets.end()), drops);
    EXPECT_EQ(std::ranges::max(samples.memory_mb), peak);
    EXPECT_EQ(usage->cpu, seconds * 100ms);
  }
}

}  // namespace

}  // namespace fleet::session
