// Cron's fields, summer time, and which entry of a schedule holds.

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/planner/policy.h"

namespace fleet::planner {

namespace {

Time moment(const std::string& text) { return parse_rfc3339(text).value(); }

std::string starts_after(std::string_view expression, const std::string& zone, const std::string& from, int count) {
  const Cron cron = *Cron::parse(expression, zone);
  std::vector<std::string> starts;
  for (Time time = moment(from); count > 0; --count) {
    starts.push_back(rfc3339(time = cron.next_after(time)).substr(5, 11));
  }
  return join(starts, " ");
}

Result<Policy> policy_of(std::string_view text) { return read_json(*Json::parse(text), read_policy); }

int64_t ready_at(Policy& policy, const std::string& time, const std::string& location = "") {
  policy.follow_schedules(moment(time));
  return policy.pools.at(location).ready.value;
}

TEST(Cron, KeepsTheLocalHourAcrossSummerTime) {
  EXPECT_EQ(starts_after("0 18 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z", 2), "03-27T17:00 03-28T16:00");
  EXPECT_EQ(starts_after("0 18 * * *", "Europe/Berlin", "2027-10-30T00:00:00Z", 2), "10-30T16:00 10-31T17:00");
  EXPECT_EQ(starts_after("0 18 * * *", "Australia/Lord_Howe", "2027-04-03T00:00:00Z", 2), "04-03T07:00 04-04T07:30");
}

TEST(Cron, ASkippedTimeComesWithTheChangeAndARepeatedOneOnce) {
  EXPECT_EQ(starts_after("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", 2), "03-28T01:00 03-29T00:30");
  EXPECT_EQ(starts_after("30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", 2), "10-31T00:30 11-01T01:30");
}

TEST(Cron, AnHourlyOneMissesNoRealHour) {
  for (const char* from : {"2027-03-27T20:10:00Z", "2027-10-30T20:10:00Z"}) {
    const Cron cron = *Cron::parse("0,30 * * * *", "Europe/Berlin");
    Time time = cron.next_after(moment(from));
    for (int step = 0; step < 24; ++step) {
      EXPECT_EQ(cron.next_after(time), time + 30min) << rfc3339(time), time += 30min;
    }
  }
}

TEST(Cron, ReadsNamesRangesAndSteps) {
  const std::string friday = "2027-01-01T00:00:00Z";
  EXPECT_EQ(starts_after("10-50/20\t9  * jan FRI-SUN", "UTC", friday, 4),
            "01-01T09:10 01-01T09:30 01-01T09:50 01-02T09:10");
  EXPECT_EQ(starts_after("0 0 13 * 7", "UTC", friday, 3), "01-03T00:00 01-10T00:00 01-13T00:00");
  EXPECT_EQ(starts_after("@monthly", "UTC", friday, 1), "02-01T00:00");
  EXPECT_EQ(starts_after("0 0 29 2 ?", "UTC", friday, 1), "02-29T00:00");
  for (const char* bad : {"", "* * * *", "0 0 0 * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "1,,2 * * * *",
                          "0 0 30 2 *", "0 0 * * ANF"}) {
    EXPECT_FALSE(Cron::parse(bad, "UTC")) << bad;
  }
  for (const char* bad : {"localtime", "/etc/passwd", "../UTC", "Europe", "CEST"}) {
    EXPECT_FALSE(Cron::is_zone(bad)) << bad;
  }
}

TEST(Schedule, TheFirstActiveEntryWinsForItsRealMinutes) {
  Policy policy = *policy_of(R"({"scale": {"ready": 1, "schedule": [
      {"from": "2027-10-31T00:00:00Z", "until": "2027-10-31T01:00:00+00:00", "ready": 50},
      {"cron": "0 22 * * SAT", "minutes": 360, "timezone": "Europe/Berlin", "ready": 9}]}})");
  EXPECT_EQ(ready_at(policy, "2027-10-30T19:59:59Z"), 1);
  EXPECT_EQ(ready_at(policy, "2027-10-30T20:00:00Z"), 9);
  EXPECT_EQ(ready_at(policy, "2027-10-31T00:00:00Z"), 50);
  EXPECT_EQ(ready_at(policy, "2027-10-31T01:59:59Z"), 9);
  EXPECT_EQ(ready_at(policy, "2027-10-31T02:00:00Z"), 1);
}

TEST(Schedule, NothingChangesBeforeTheTimeThatItNames) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    Random random(seed);
    const auto entry = [&](int ready) {
      return cat(R"({"timezone": "America/New_York", "cron": ")", random.between(0, 59), " ", random.between(0, 4), "/",
                 random.between(1, 9), R"( * * *", "minutes": )", random.between(1, 200), R"(, "ready": )", ready, "}");
    };
    Policy policy = *policy_of(cat(R"({"scale": {"schedule": [)", entry(2), ",", entry(3), "]}}"));
    Time now = moment(seed % 2 == 0 ? "2027-03-13T20:00:00Z" : "2027-11-06T20:00:00Z");
    for (int change = 0; change < 12; ++change) {
      const Time next = policy.follow_schedules(now);
      const Scale scale = policy.pools.at("");
      ASSERT_GT(next, now);
      for (const Time before : {now + ((next - now) / 2), next - 1ms}) {
        policy.follow_schedules(before);
        ASSERT_EQ(policy.pools.at(""), scale) << seed;
      }
      now = next;
    }
  }
}

TEST(Schedule, ALocationHasTheDeploymentsUnlessItHasItsOwn) {
  Policy policy = *policy_of(R"({"scale": {"schedule": [{"from": "2027-01-01T00:00:00Z", "ready": 7}]},
                                 "locations": {"eu": {"max": 20}, "us": {"schedule": []}}})");
  EXPECT_EQ(ready_at(policy, "2027-06-01T00:00:00Z", "eu"), 7);
  EXPECT_EQ(policy.pools.at("eu").max, 20);
  EXPECT_EQ(ready_at(policy, "2027-06-01T00:00:00Z", "us"), 1);
  Policy by_hand = *rescaled(policy, {{"location", "eu"}, {"ready", 2}});
  EXPECT_EQ(ready_at(by_hand, "2027-06-01T00:00:00Z", "eu"), 2);
}

}  // namespace

}  // namespace fleet::planner
