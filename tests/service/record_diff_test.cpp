#include "service/store/record_diff.h"

#include <gtest/gtest.h>

#include <map>

#include "base/ids.h"
#include "base/text.h"

namespace fleet::store {

namespace {

using Revisions = std::map<std::string, int64_t>;
using Keys = std::vector<std::string>;

Records records_of(const Revisions& revisions) {
  Records records;
  for (const auto& [key, revision] : revisions) records.put(Row::make(key, "1", revision, Time(Millis(revision))));
  return records;
}

Keys keys_left_in(RecordDiff& differences) {
  while (differences.compare_more()) {
  }
  Keys keys;
  while (const Row::Held row = differences.take_next()) keys.emplace_back(row->key());
  return keys;
}

TEST(RecordDiff, AreWhatChangedInItsOrderAndThenWhatHasGone) {
  Random random(1);
  Revisions before;
  Revisions after;
  for (int count = 0; count < 3000; ++count) {
    const std::string key = cat("kind/app/", count);
    const int64_t revision = random.between(1, 500);
    if (!random.one_in(4)) before[key] = revision;
    if (!random.one_in(4)) after[key] = random.one_in(2) ? revision : random.between(1, 500);
  }
  std::multimap<int64_t, std::string> ordered;
  for (const auto& [key, revision] : after) {
    if (!before.contains(key) || before[key] != revision) ordered.emplace(revision, key);
  }
  for (const auto& [key, revision] : before) {
    if (!after.contains(key)) ordered.emplace(INT64_MAX, key);
  }
  Keys expected;
  for (const auto& [order, key] : ordered) expected.push_back(key);

  const Records current = records_of(after);
  RecordDiff differences(current);
  differences.begin(records_of(before));
  EXPECT_EQ(keys_left_in(differences), expected);
}

TEST(RecordDiff, MissNoneWhileTheCopyChanges) {
  Revisions loaded;
  for (int64_t revision = 1; revision <= 2000; ++revision) loaded[cat("kind/app/", revision)] = revision;
  Records current = records_of(loaded);
  RecordDiff differences(current);
  differences.begin({});
  for (int64_t revision = 2001; differences.compare_more(); ++revision) {
    for (int count = 0; count < 10; ++count) {
      current.put(Row::make(cat("other/app/", revision, "-", count), "1", revision, kNever));
    }
  }
  for (const std::string& key : keys_left_in(differences)) loaded.erase(key);
  EXPECT_EQ(loaded, Revisions());
}

TEST(RecordDiff, ThatWereNotTakenOutliveTheNextLoad) {
  Records current = records_of({{"kind/app/first", 1}});
  RecordDiff differences(current);
  differences.begin(records_of({{"kind/app/gone", 1}}));
  while (differences.compare_more()) {
  }
  differences.begin(std::exchange(current, records_of({{"kind/app/first", 1}, {"kind/app/second", 2}})));
  EXPECT_EQ(keys_left_in(differences), (Keys{"kind/app/first", "kind/app/second", "kind/app/gone"}));
}

}  // namespace

}  // namespace fleet::store
