// Whether a release is judged rightly by its matches' usage, under seeded noise.

#include "service/planner/release_usage.h"

#include <gtest/gtest.h>
#include <cmath>

#include "planner_fixture.h"

namespace fleet::planner {

namespace {

constexpr int64_t kStays = 1000;

// A game with a fixed cost and one for each player. Its matches differ by about 15%.
struct Traffic {
  double cpu = 1;
  double memory = 1;
  int64_t least_players = 2;
  int64_t most_players = 16;
  double seconds = 600;
  int64_t heavy_one_in = 0;  // Of the matches, which need three times the CPU.
};

class Releases {
 public:
  explicit Releases(uint64_t seed, std::string limit = R"("25%")") : random_(seed), limit_(std::move(limit)) {}

  // The number of the match after which it is rolled back.
  int64_t release(int64_t matches, const Traffic& traffic = {}) {
    now_ += 1h;
    usage_ = decode<ReleaseUsage>(*Json::parse(encode(usage_).dump()));
    const std::string keys =
        cat(R"({"version": ")", ++version_, R"(", "rollout": {"maxUsageIncrease": )", limit_, "}}");
    deployment_.apply(file_with(keys), now_);
    deployment_.passed_trial(now_);
    return play(matches, traffic);
  }

  int64_t play(int64_t matches, const Traffic& traffic) {
    for (int64_t match = 1; match <= matches; ++match) {
      const auto players = static_cast<double>(random_.between(traffic.least_players, traffic.most_players));
      const double map = traffic.heavy_one_in > 0 && random_.one_in(traffic.heavy_one_in) ? 3 : 1;
      const double cores = traffic.cpu * map * noise() * (0.1 + (0.02 * players));
      const double memory = traffic.memory * noise() * (400 + (10 * players));
      usage_.count(deployment_, {deployment_.target, now_, traffic.seconds, players, cores, memory});
      const std::string why = usage_.why_to_roll_back(deployment_, now_);
      if (!why.empty() && deployment_.roll_back(why, now_)) return match;
    }
    return kStays;
  }

  const ReleaseUsage& usage() const { return usage_; }

 private:
  double noise() {
    double sum = 0;  // Of three uniform numbers, which is nearly normal, with a deviation of 1.
    for (int one = 0; one < 3; ++one) sum += static_cast<double>(random_.between(-1000, 1000)) / 1000;
    return std::exp(0.15 * sum);
  }

  Random random_;
  std::string limit_;
  Time now_{1'790'000'000s};
  int64_t version_ = 0;
  Deployment deployment_;
  ReleaseUsage usage_;
};

// What becomes of a release that follows one with 100 matches.
int64_t fate_of(uint64_t seed, const Traffic& before, const Traffic& after) {
  Releases game(seed);
  game.release(100, before);
  return game.release(50, after);
}

TEST(ReleaseUsage, HalfAsMuchCpuAgainIsRolledBackWithinTwentyMatches) {
  for (uint64_t seed = 1; seed <= 50; ++seed) EXPECT_LE(fate_of(seed, {}, {.cpu = 1.5}), 20) << "seed " << seed;
}

TEST(ReleaseUsage, SoIsHalfAsMuchMemoryAgain) { EXPECT_LE(fate_of(1, {}, {.memory = 1.5}), 20); }

TEST(ReleaseUsage, FiftyReleasesThatNeedTheSameAreNot) {
  Releases game(1);
  for (int release = 0; release <= 50; ++release) EXPECT_EQ(game.release(55), kStays) << release;
  EXPECT_LE(game.usage().revisions.size(), Deployment::kKeptRevisions);
}

TEST(ReleaseUsage, HeavyMapsAndFreakMatchesAreNoReason) {
  for (const int64_t one_in : {2, 4, 50}) {
    const Traffic same{.least_players = 10, .most_players = 10, .heavy_one_in = one_in};
    for (uint64_t seed = 1; seed <= 50; ++seed) EXPECT_EQ(fate_of(seed, same, same), kStays) << "seed " << seed;
  }
}

TEST(ReleaseUsage, EmptierMatchesAreNoReason) { EXPECT_EQ(fate_of(2, {}, {.most_players = 3}), kStays); }

TEST(ReleaseUsage, MatchesThatAreMostlyLoadingAreNoReason) {
  EXPECT_EQ(fate_of(2, {}, {.cpu = 4, .seconds = 20}), kStays);
}

TEST(ReleaseUsage, NothingIsRolledBackWithoutTheKey) {
  Releases game(3, "null");
  game.release(50);
  EXPECT_EQ(game.release(50, {.cpu = 3}), kStays);
}

TEST(ReleaseUsage, AReleaseIsJudgedByItsFirstMatchesAlone) {
  Releases game(4);
  game.release(50);
  game.release(50);
  EXPECT_EQ(game.play(100, {.cpu = 3}), kStays);
}

TEST(ReleaseUsage, ARollbackIsNotFollowedByAnother) {
  Releases game(5);
  game.release(50);
  game.release(30);
  ASSERT_LE(game.release(50, {.cpu = 3}), 20);
  EXPECT_EQ(game.play(20, {.cpu = 9}), kStays);
}

}  // namespace

}  // namespace fleet::planner
