#include "service/store/records.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/store/store.h"

namespace fleet::store {

namespace {

void expect_the_same(const Records& records, const std::map<std::string, Record>& model) {
  Time soonest = kNever;
  size_t bytes_of_one_app = 0;
  for (const auto& [key, record] : model) {
    const Row* row = records.find(key);
    ASSERT_NE(row, nullptr);
    EXPECT_EQ(std::tuple(row->value(), row->revision(), row->expires_at()),
              std::tie(record.value, record.revision, record.expires_at));
    soonest = std::min(soonest, record.expires_at);
    if (key.starts_with("kind/app0/")) bytes_of_one_app += key.size() + record.value.size();
  }
  EXPECT_EQ(records.all().size(), model.size());
  EXPECT_EQ(records.usage().records, model.size());
  EXPECT_EQ(records.usage_of("app0").bytes, bytes_of_one_app);
  EXPECT_EQ(records.next_to_expire() == nullptr ? kNever : records.next_to_expire()->expires_at(), soonest);
}

TEST(Records, AgreeWithAMapAsTheyGrowAndShrink) {
  Random random(1);
  Records records;
  std::map<std::string, Record> model;
  for (int64_t revision = 1; revision <= 30'000; ++revision) {
    const std::string key = cat("kind/app", random.between(0, 1), "/", random.between(0, 5000));
    const Record record{std::string(random.between(0, 40), 'x'), revision,
                        random.one_in(4) ? kNever : Time(Millis(random.between(0, 9999)))};
    if (random.one_in(4)) {
      EXPECT_EQ(records.take(key) != nullptr, model.erase(key) > 0);
    } else {
      records.put(Row::make(key, record.value, record.revision, record.expires_at));
      model[key] = record;
    }
  }
  for (; !model.empty(); model.erase(model.begin())) {
    if (model.size() % 2000 == 1) expect_the_same(records, model);
    records.take(model.begin()->first);
  }
  expect_the_same(records, model);
}

TEST(Records, ARowThatIsHeldOutlivesItsPlace) {
  Records records;
  records.put(Row::make("kind/app/id", "old", 1, kNever));
  const Row::Held held = records.all().front();
  records.put(Row::make("kind/app/id", "new", 2, kNever));
  records = {};
  EXPECT_EQ(held->value(), "old");
}

}  // namespace

}  // namespace fleet::store
