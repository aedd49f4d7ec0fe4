#include "service/api/rate_limiters.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace fleet::api {

namespace {

TEST(RateLimiters, ACrowdOfNewCallersFreesOnlyWhoeverHasBeenSilentLongest) {
  const Time now{1'790'000'000s};
  RateLimiters limiters;
  const auto may_call = [&](const std::string& caller) { return limiters.of(caller, 1, 1).take(now) == 0ms; };
  ASSERT_TRUE(may_call("silent"));
  ASSERT_TRUE(may_call("greedy"));
  for (size_t count = 0; count < 2 * RateLimiters::kMaxTracked; ++count) {
    ASSERT_TRUE(may_call(cat("anon:", count)));
    if (count % 1000 == 0) {
      ASSERT_FALSE(may_call("greedy")) << "after " << count;
    }
  }
  EXPECT_TRUE(may_call("silent"));
}

}  // namespace

}  // namespace fleet::api
