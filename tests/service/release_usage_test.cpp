// Whether a release is judged rightly by its matches' usage, under seeded noise.

#include "service/planner/release_usage.h"

#include <gtest/gtest.h>
#include <cmath>

#include "planner_fixture.h"

namespace fleet::planner {

namespace {

// A game with a fixed cost and one for each player, whose matches differ by about 15%, and a few by much more.
class Releases {
 public:
  static constexpr int64_t kNeverRolledBack = 1000;

  explicit Releases(uint64_t seed, std::string limit = R"("25%")") : random_(seed), limit_(std::move(limit)) {}

  // The number of the match after which it is rolled back.
  int64_t play(int64_t matches, double cpu = 1, double memory = 1, int64_t most_players = 16) {
    now_ += 1h;
    usage_ = decode<ReleaseUsage>(*Json::parse(encode(usage_).dump()));
    deployment_.apply(
        file_with(cat(R"({"version": ")", ++version_, R"(", "rollout": {"maxUsageIncrease": )", limit_, "}}")), now_);
    deployment_.passed_trial(now_);
    return play_on(matches, cpu, memory, most_players);
  }

  int64_t play_on(int64_t matches, double cpu, double memory = 1, int64_t most_players = 16) {
    for (int64_t match = 1; match <= matches; ++match) {
      const auto players = static_cast<double>(random_.between(2, most_players));
      const double outlier = random_.one_in(50) ? 3 : 1;
      usage_.count(deployment_, {deployment_.target, now_, players, cpu * outlier * noise() * (0.1 + (0.02 * players)),
                                 memory * noise() * (400 + (10 * players))});

      const std::string why = usage_.why_to_roll_back(deployment_, now_);
      if (!why.empty() && deployment_.roll_back(why, now_)) return match;
    }
    return kNeverRolledBack;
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

TEST(ReleaseUsage, HalfAsMuchCpuAgainIsRolledBackWithinTwentyMatches) {
  for (uint64_t seed = 1; seed <= 50; ++seed) {
    Releases game(seed);
    game.play(100);
    EXPECT_LE(game.play(50, 1.5), 20) << "seed " << seed;
  }
}

TEST(ReleaseUsage, SoIsHalfAsMuchMemoryAgain) {
  Releases game(1);
  game.play(100);
  EXPECT_LE(game.play(50, 1, 1.5), 20);
}

TEST(ReleaseUsage, FiftyReleasesThatNeedTheSameAreNot) {
  Releases game(1);
  for (int release = 0; release <= 50; ++release) EXPECT_EQ(game.play(55), Releases::kNeverRolledBack) << release;
  EXPECT_LE(game.usage().revisions.size(), Deployment::kKeptRevisions);
}

TEST(ReleaseUsage, EmptierMatchesAreNoReason) {
  Releases game(2);
  game.play(100);
  EXPECT_EQ(game.play(50, 1, 1, 3), Releases::kNeverRolledBack);
}

TEST(ReleaseUsage, NothingIsRolledBackWithoutTheKey) {
  Releases game(3, "null");
  game.play(50);
  EXPECT_EQ(game.play(50, 3), Releases::kNeverRolledBack);
}

TEST(ReleaseUsage, AReleaseIsJudgedByItsFirstMatchesAlone) {
  Releases game(4);
  game.play(50);
  game.play(50);
  EXPECT_EQ(game.play_on(100, 3), Releases::kNeverRolledBack);
}

TEST(ReleaseUsage, ARollbackIsNotFollowedByAnother) {
  Releases game(5);
  game.play(50);
  game.play(30);
  ASSERT_LE(game.play(50, 3), 20);
  EXPECT_EQ(game.play_on(20, 9), Releases::kNeverRolledBack);
}

}  // namespace

}  // namespace fleet::planner
