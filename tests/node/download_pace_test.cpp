// When a download counts as slow.

#include "node/core/download_pace.h"

#include <gtest/gtest.h>

namespace fleet::node {
namespace {

constexpr int64_t kMegabyte = 1'000'000;

bool is_slow_after(Seconds time, int64_t bytes_per_second, int64_t total, int64_t limit = 0) {
  DownloadPace pace;
  for (Seconds at = 0s; at <= time; ++at) pace.add({Time(at), at.count() * bytes_per_second, total, limit});
  return pace.is_slow();
}

TEST(DownloadPace, TenGigabytesMayTakeAnHour) { EXPECT_FALSE(is_slow_after(1h, 2 * kMegabyte, 10'000 * kMegabyte)); }

TEST(DownloadPace, ACrawlShowsAfterEightSeconds) {
  EXPECT_FALSE(is_slow_after(7s, 4000, kMegabyte));
  EXPECT_TRUE(is_slow_after(8s, 4000, kMegabyte));
}

TEST(DownloadPace, OneThatHasNeverBegunIsSlow) { EXPECT_TRUE(is_slow_after(8s, 0, 0)); }

TEST(DownloadPace, OneThatIsNearlyOverIsNot) { EXPECT_FALSE(is_slow_after(8s, 4000, 40'000)); }

TEST(DownloadPace, NorIsOneThatTheNodeItselfHoldsBack) {
  EXPECT_FALSE(is_slow_after(1min, 125'000, 1000 * kMegabyte, 125'000));
}

}  // namespace
}  // namespace fleet::node
