#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "base/ids.h"
#include "base/json.h"
#include "base/text.h"
#include "base/url.h"

namespace fleet {

namespace {

Json random_json(Random& random, int depth) {
  constexpr std::array kTexts = {"", "a", "\"\\/\b\n\t", "\x01\x7f", "ż", "🎮", "\u2028", "</script>"};
  switch (random.between(0, depth > 0 ? 6 : 4)) {
    case 0: return nullptr;
    case 1: return random.one_in(2);
    case 2: return static_cast<int64_t>(random.next());
    case 3: return static_cast<double>(random.between(-1000, 1000)) + 0.1;
    case 4: return kTexts[random.next() % kTexts.size()];
    default: break;
  }
  const bool is_array = random.one_in(2);
  Json container = is_array ? Json::array() : Json::object();
  for (int64_t count = random.between(0, 4); count > 0; --count) {
    is_array ? container.push(random_json(random, depth - 1))
             : container.add(kTexts[count], random_json(random, depth - 1));
  }
  return container;
}

TEST(Json, WhatIsWrittenIsOneLineOfAsciiAndReadsBackTheSame) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    const Json value = random_json(random, 4);
    const std::string text = value.dump();
    ASSERT_TRUE(std::ranges::all_of(text, [](char letter) { return letter >= ' '; })) << text;
    ASSERT_TRUE(*Json::parse(text) == value && *Json::parse(value.pretty()) == value) << "seed " << seed;
  }
}

TEST(Json, AContextIsKeptAsItWasWrittenAndStillValidated) {
  const std::string context = R"({"z": 1.50, "a" :[123456789012345678901234567890], "context": {}})";
  const auto parse = [](std::string_view text) { return Json::parse(text, Json::kMaxDepth, {"context", "all.raw"}); };
  EXPECT_EQ((*parse(cat(R"({"context": )", context, " \n, \"b\": 1}")))["context"].dump(), context);
  EXPECT_EQ(parse(R"({"all": [{"raw": { }}, {"raw": { }}], "meta": {"context": { }}, "raw": { }})")->dump(),
            R"({"all":[{"raw":{ }},{"raw":{ }}],"meta":{"context":{}},"raw":{}})");
  for (const char* bad :
       {R"({"context": {"a": tru}})", R"({"context": {"a": [1,]}})", R"({"context": {"a": 01}})", "1 2", "", "{"}) {
    EXPECT_FALSE(parse(bad)) << bad;
  }
}

std::string object_with_a_repeat(int keys, int repeated) {
  std::string text = "{";
  for (int key = 0; key < keys; ++key) text += cat("\"k", key, "\": 0, ");
  return cat(text, "\"\\u006b", repeated, "\": 1}");
}

TEST(Json, AKeyThatIsGivenTwiceIsRefusedHoweverItIsSpeltAndHoweverManyThereAre) {
  for (int keys = 1; keys < 70; ++keys) {
    for (int repeated = 0; repeated < keys; ++repeated) {
      const auto parsed = Json::parse(object_with_a_repeat(keys, repeated));
      ASSERT_FALSE(parsed);
      ASSERT_EQ(parsed.error().message, cat("the key \"k", repeated, "\" is given twice near line 1"));
    }
  }
}

TEST(Json, AnEnvelopeKeepsOnlyTheLastOfEqualKeys) {
  EXPECT_EQ(Json::parse_envelope(R"({"a": 5, "b": {"c": 1, "c": null}, "a": []})")->dump(),
            R"({"a":[],"b":{"c":null}})");
  EXPECT_EQ(Json::parse_envelope(object_with_a_repeat(50, 40))->members().size(), 50);
}

TEST(Random, AnIdFromASourceHasOnlyThatSourcesBits) {
  EXPECT_EQ(Random::from([] { return uint64_t{0}; }).uuid(), "00000000-0000-4000-8000-000000000000");
  EXPECT_EQ(Random::from([] { return UINT64_MAX; }).uuid(), "ffffffff-ffff-4fff-bfff-ffffffffffff");
}

TEST(Json, NestingHasALimit) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(Json::parse(nested(Json::kMaxDepth)));
  EXPECT_FALSE(Json::parse(nested(Json::kMaxDepth + 1)));
  EXPECT_FALSE(Json::parse(nested(1'000'000)));
}

TEST(Text, PrintableKeepsOnlyTextAndColours) {
  const std::string_view nasty = "\x1b[31ma\x1b]0;title\x07\x1b[2Jb\r\n\u009b\u202e\tc\xff";
  EXPECT_EQ(printable(nasty, Colours::keep), "\x1b[31mab\tc\uFFFD");
  EXPECT_EQ(printable(nasty), "ab\tc\uFFFD");
  EXPECT_EQ(printable("żółć", Colours::remove, 2), "żó");
}

TEST(Url, IsParsedAndNeverEchoed) {
  const Url url = *parse_url("https://[::1]/a?b=c");
  EXPECT_EQ(cat(url.tls, " ", url.server.str(), " ", url.target), "1 [::1]:443 /a?b=c");
  for (const char* bad :
       {"ftp://secret", "http://user:secret@host", "http://secret:99999", "http://host/secret\r\nX: y", "http://"}) {
    ASSERT_FALSE(parse_url(bad)) << bad;
    EXPECT_EQ(parse_url(bad).error().message.find("secret"), std::string::npos);
  }
}

}  // namespace

}  // namespace fleet
