// When a node fetches a build that no launch needs yet.

#include <gtest/gtest.h>

#include "node/core/fetch_ahead.h"

namespace fleet::node {

namespace {

constexpr Time kWanted(1000h);

wire::Build archive_at(const std::string& url) { return {.url = url, .sha256 = "hash"}; }

TEST(FetchAhead, WaitsLongerAfterEachFailureUntilItHasANewUrl) {
  FetchAhead ahead;
  ahead.want({archive_at("expired")});
  Time now = kWanted;
  for (const Millis wait : {5min, 10min, 20min}) {
    ASSERT_NE(ahead.take_due(now), nullptr);
    ahead.failed("hash", {"the server answered 403"}, now);
    ahead.want({archive_at("expired")});
    now += wait;
    EXPECT_EQ(ahead.take_due(now - 1ms), nullptr);
  }
  ahead.want({archive_at("renewed")});
  EXPECT_NE(ahead.take_due(now - 1ms), nullptr);
}

TEST(FetchAhead, WaitsOnePeriodEachTimeThatItHasGivenWay) {
  FetchAhead ahead;
  ahead.want({archive_at("slow")});
  for (Time now = kWanted; now < kWanted + 10h; now += FetchAhead::kPeriod) {
    ASSERT_NE(ahead.take_due(now), nullptr);
    ahead.failed("hash", {"it was stopped", "stopped"}, now += 1h);
    EXPECT_EQ(ahead.take_due(now), nullptr);
  }
}

TEST(FetchAhead, DoesNotDownloadAgainWhatDidNotFit) {
  FetchAhead ahead;
  ahead.want({archive_at("large")});
  ASSERT_NE(ahead.take_due(kWanted), nullptr);
  ahead.failed("hash", {"the build does not fit", "full"}, kWanted);
  EXPECT_EQ(ahead.take_due(kWanted + 1000h), nullptr);
}

}  // namespace

}  // namespace fleet::node
