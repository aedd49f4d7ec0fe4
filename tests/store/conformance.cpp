// What store.h promises, asked of every Store.

#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.h"
#include "store/backends.h"

namespace fleet::store {

namespace {

class AnyStore : public ::testing::TestWithParam<const char*> {
 protected:
  using Heard = std::vector<std::string>;

  void SetUp() override {
    const std::string name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
    app = name.substr(0, name.find('/'));  // Tests on Redis share one database.
    backend = test::make_backend(GetParam(), app);
    store = start("first", heard);
  }

  // Notes each change as "ID" if it is ours, or else as "ID*".
  std::unique_ptr<Store> start(const std::string& instance, Heard& changes) {
    std::unique_ptr<Store> made = backend->make(instance);
    made->watch("thing", [this, &changes](const Key& changed, bool by_us) {
      if (changed.app == app) changes.push_back(changed.id + (by_us ? "" : "*"));
    });
    made->open();
    until([&] { return made->available(); });
    return made;
  }

  void restart() {
    store.reset();
    heard.clear();
    store = start("restarted", heard);
  }

  void until(const std::function<bool()>& is_done) const {
    for (int turn = 0; !is_done(); ++turn) {
      if (turn == 40'000) throw std::runtime_error("it never happened");
      backend->pass(1ms);
    }
  }

  Outcome commit(Transaction transaction) {
    std::optional<Outcome> outcome;
    store->commit(std::move(transaction), [&](Outcome ended) { outcome = ended; });
    EXPECT_FALSE(outcome) << "it called back from inside the call";
    until([&] { return outcome.has_value(); });
    return outcome.value_or(Outcome::unavailable);
  }

  void sync(Store& which) const {
    bool synced = false;
    which.sync([&](bool available) { synced = available; });
    until([&] { return synced; });
  }

  // Each finding's texts, joined.
  Heard scan(Scan wanted, ScanResult* whole = nullptr) const {
    std::optional<ScanResult> scan_result;
    wanted.app = app;
    store->scan(wanted, [&](const Result<ScanResult>& found) { scan_result = *found; });
    until([&] { return scan_result.has_value(); });
    Heard texts;
    for (const ScanRow& scan_row : scan_result.value_or(ScanResult()).found) texts.push_back(join(scan_row.texts, "+"));
    if (whole != nullptr) *whole = scan_result.value_or(ScanResult());
    return texts;
  }

  Key key(const std::string& id) const { return {"thing", app, id}; }

  std::string app;
  std::unique_ptr<test::Backend> backend;
  Heard heard;
  std::unique_ptr<Store> store;
};

TEST_P(AnyStore, EntriesAreWrittenWithTheirTransactionOrNotAtAll) {
  Heard announced;
  store->on_event([&](const std::string& of_app) { announced.push_back(of_app); });
  EXPECT_EQ(
      commit(Transaction().put(key("a"), 1).append({app, "one"}).append({"other", "theirs"}).append({app, "two"})),
      Outcome::committed);
  EXPECT_EQ(commit(Transaction().expect(key("a"), 0).append({app, "refused"})), Outcome::conflict);
  EXPECT_EQ(commit(Transaction().append({app, "three"})), Outcome::committed);
  EXPECT_GT(std::ranges::count(announced, app), 0);
  restart();
  ScanResult first;
  EXPECT_EQ(scan({.tag = "event", .limit = 2}, &first), (Heard{"one", "two"}));
  ASSERT_TRUE(first.has_more);
  EXPECT_LT(first.floor, first.found.front().seq);
  EXPECT_EQ(scan({.tag = "event", .after = first.found.back().seq}), Heard{"three"});
  EXPECT_EQ(scan({.tag = "event", .after = first.head}), Heard{});
}

TEST_P(AnyStore, AScanStopsWithTheEntryThatBringsItEnoughBytes) {
  commit(Transaction().append({app, "one"}).append({app, "two"}).append({app, "three"}));
  ScanResult some;
  EXPECT_EQ(scan({.tag = "event", .enough_bytes = 4}, &some), (Heard{"one", "two"}));
  ASSERT_TRUE(some.has_more);
  EXPECT_EQ(scan({.tag = "event", .after = some.found.back().seq, .enough_bytes = 4}, &some), Heard{"three"});
  EXPECT_FALSE(some.has_more);
}

TEST_P(AnyStore, ADossierTakesEachPartOnceAndIsFoundByAnyOfItsTags) {
  const Entry start{app, "start", true, "m1", "start", "end", {"all", "open"}};
  const Entry end{app, "end", true, "m1", "end", "", {"all", "late"}, "open"};
  commit(Transaction().append(start).append(start).append({app, "second", true, "m2", "start", "", {"all", "open"}}));
  commit(Transaction()
             .append(end)
             .append({app, "guess", true, "m1", "guess", "end"})
             .append({app, "note", false, "m1", "note"})
             .append(end));
  EXPECT_EQ(scan({.tag = "event"}), (Heard{"start", "second", "end"}));
  ScanResult all;
  EXPECT_EQ(scan({.tag = "all", .of_groups = true}, &all), (Heard{"second", "start+end+note"}));
  EXPECT_EQ(scan({.tag = "all", .before = all.found.at(0).seq, .of_groups = true}), Heard{"start+end+note"});
  EXPECT_EQ(scan({.tag = "open", .of_groups = true}), Heard{"second"});
  EXPECT_EQ(scan({.tag = "late", .of_groups = true}), Heard{"start+end+note"});

  // In batches, since Redis holds each part against all before it, and a store gives up on a long silence.
  Transaction flood;
  for (size_t part = 0; part < 2 * kMaxParts; ++part) {
    flood.append({app, "file", false, "m2", cat(part)});
    if (part % 20 == 0) commit(std::exchange(flood, {}));
  }
  commit(flood.append({app, "end", true, "m2", "end", "", {"all"}}));
  EXPECT_EQ(scan({.tag = "m2", .limit = 1000}).size(), kMaxParts + 1);
}

// More links than SQLite gathers in memory, so that restarts find them in each stage of being written.
TEST_P(AnyStore, TagsLeadToTheSameDossiersWheneverItRestarts) {
  constexpr int kBatch = 250;
  const int count = std::string_view(GetParam()) == "sqlite" ? 80 * kBatch : 4 * kBatch;
  for (int next = 0; next < count; next += kBatch) {
    Transaction writes;
    for (int one = next; one < next + kBatch; ++one) {
      writes.append({app, cat(one), true, cat("m", one), "start", "", {"open", cat("tenth", one % 10)}});
      if (one >= 3 * kBatch && one % 1000 != 0) {
        writes.append({app, "end", true, cat("m", one - (3 * kBatch)), "end", "", {}, "open"});
      }
    }
    ASSERT_EQ(commit(writes), Outcome::committed);
    if (next % (7 * kBatch) == 0) restart();
  }
  EXPECT_EQ(scan({.tag = "open", .limit = 100'000, .of_groups = true}).size(), (3 * kBatch) + ((count - 1) / 1000));
  const Heard tenth = scan({.tag = "tenth3", .limit = 100'000, .of_groups = true});
  ASSERT_EQ(tenth.size(), count / 10);
  EXPECT_EQ(tenth.front(), cat(count - 7));
  EXPECT_EQ(tenth.back(), "3+end");
}

TEST_P(AnyStore, AWriteIsInOurCopyBeforeItsCallerHears) {
  Json seen;
  store->commit(Transaction().put(key("a"), 1), [&](Outcome) { seen = store->get(key("a")); });
  EXPECT_FALSE(store->has(key("a")));
  until([&] { return !seen.is_null(); });
  EXPECT_EQ(seen, Json(1));
  EXPECT_EQ(heard, Heard{"a"});
}

TEST_P(AnyStore, AConflictOnOneKeyWritesNone) {
  ASSERT_EQ(commit(Transaction().expect(key("a"), 0).put(key("a"), 1)), Outcome::committed);
  EXPECT_EQ(commit(Transaction().expect(key("b"), 0).expect(key("a"), 0).put(key("b"), 2).put(key("a"), 2)),
            Outcome::conflict);
  EXPECT_EQ(heard, Heard{"a"});
  restart();
  EXPECT_EQ(store->get(key("a")), Json(1));
  EXPECT_FALSE(store->has(key("b")));
}

TEST_P(AnyStore, CommitsTakeEffectAndAreAnsweredInTheOrderOfTheCalls) {
  std::vector<Outcome> outcomes;
  const auto note = [&](Outcome outcome) { outcomes.push_back(outcome); };
  store->commit(Transaction().expect(key("a"), 0).put(key("a"), "first"), note);
  store->commit(Transaction().expect(key("a"), 0).put(key("a"), "second"), note);
  store->commit(Transaction().put(key("b"), "third"), nullptr);
  store->commit(Transaction().put(key("b"), "fourth"), note);
  until([&] { return outcomes.size() == 3; });
  EXPECT_EQ(outcomes, (std::vector{Outcome::committed, Outcome::conflict, Outcome::committed}));
  restart();
  EXPECT_EQ(store->get(key("a")), "first");
  EXPECT_EQ(store->get(key("b")), "fourth");
}

TEST_P(AnyStore, AWatcherSeesAllOfATransactionAtOnce) {
  bool saw_half = false;
  store->watch("thing", [&](const Key&, bool) { saw_half |= store->has(key("a")) != store->has(key("b")); });
  commit(Transaction().put(key("a"), 1).put(key("b"), 1));
  commit(Transaction().erase(key("a")).erase(key("b")));
  EXPECT_FALSE(saw_half);
  EXPECT_EQ(heard, (Heard{"a", "b", "a", "b"}));
}

TEST_P(AnyStore, AnErasureIsAChangeThatAStaleWriterConflictsWith) {
  commit(Transaction().put(key("a"), 1));
  commit(Transaction().erase(key("a")));
  EXPECT_TRUE(store->get(key("a")).is_null());
  EXPECT_EQ(commit(Transaction().expect(key("a"), 0).put(key("a"), 2)), Outcome::conflict);
  EXPECT_EQ(commit(Transaction().expect(key("a"), store->revision(key("a"))).put(key("a"), 3)), Outcome::committed);
}

TEST_P(AnyStore, RevisionsAreKeptAndGoOnRisingAcrossARestart) {
  commit(Transaction().put(key("a"), 1));
  const int64_t before = store->revision(key("a"));
  restart();
  EXPECT_EQ(heard, Heard{"a*"});
  EXPECT_EQ(commit(Transaction().expect(key("a"), before).put(key("a"), 2)), Outcome::committed);
  EXPECT_GT(store->revision(key("a")), before);
}

TEST_P(AnyStore, ARecordRunsOutUnlessItIsWrittenAgain) {
  commit(Transaction().put(key("kept"), 1, 50ms));
  commit(Transaction().put(key("kept"), 2).put(key("brief"), 1, 100ms));
  until([&] { return heard.back() == "brief*"; });
  EXPECT_EQ(store->revision(key("brief")), 0);
  until([&] { return commit(Transaction().expect(key("brief"), 0)) == Outcome::committed; });
  restart();
  EXPECT_EQ(heard, Heard{"kept*"});
}

TEST_P(AnyStore, ALifetimeGoesOnAcrossARestart) {
  commit(Transaction().put(key("brief"), 1, 300ms).put(key("long"), 1, 1h));
  restart();
  until([&] { return !store->has(key("brief")); });
  EXPECT_TRUE(store->has(key("long")));
}

TEST_P(AnyStore, OnlyALeaseMayGoWithItsWriterWhateverItsKindIsCalled) {
  const Key named_like_one{"lease-terms", app, "a"};
  commit(Transaction().put(key("a"), "old").put(named_like_one, 1));
  commit(Transaction().lease(key("a"), "leased", 1h));
  EXPECT_EQ(store->get(key("a")), "leased");
  restart();
  EXPECT_TRUE(store->has(named_like_one));
  EXPECT_NE(store->get(key("a")), "old");
}

TEST_P(AnyStore, KeysAndValuesAreAnyText) {
  const std::string id("a/b 12:*\n'\"\0é", 14);
  const Json value{{id, std::string(1 << 20, 'x')}};
  commit(Transaction().put(key(id), value));
  restart();
  EXPECT_EQ(heard, Heard{id + "*"});
  EXPECT_TRUE(store->get(key(id)) == value);
}

TEST_P(AnyStore, ItAgreesWithAMapThroughRandomTransactionsAndRestarts) {
  Random random(7);
  std::map<std::string, int64_t> model;
  const auto any_id = [&] { return cat(random.between(0, 7)); };
  for (int64_t step = 1; step <= 300; ++step) {
    const std::string checked = any_id();
    const std::string written = any_id();
    const bool is_stale = random.one_in(4);
    const int64_t value = random.one_in(3) ? 0 : step;
    Transaction transaction;
    transaction.expect(key(checked), store->revision(key(checked)) + (is_stale ? 1 : 0));
    value == 0 ? transaction.erase(key(written)) : transaction.put(key(written), value);
    ASSERT_EQ(commit(transaction), is_stale ? Outcome::conflict : Outcome::committed);
    if (!is_stale) model[written] = value;
    if (random.one_in(50)) restart();
    for (const auto& [id, expected] : model) ASSERT_EQ(store->get(key(id)).integer(), expected);
  }
}

// What a store adds if several instances can open it.
class AnySharedStore : public AnyStore {
 protected:
  void SetUp() override {
    AnyStore::SetUp();
    other = start("second", other_heard);
  }

  Heard other_heard;
  std::unique_ptr<Store> other;
};

TEST_P(AnySharedStore, ASyncBringsAllThatWasCommittedBeforeIt) {
  commit(Transaction().put(key("a"), 1));
  sync(*other);
  EXPECT_EQ(other->revision(key("a")), store->revision(key("a")));
  EXPECT_EQ(other_heard, Heard{"a*"});
}

TEST_P(AnySharedStore, OneOfTwoRacingWritersWinsAndBothSeeOneOrder) {
  int won = 0;
  for (int race = 0; race < 100; ++race) {
    for (Store* writer : {store.get(), other.get()}) {
      writer->commit(Transaction().expect(key(cat(race)), 0).put(key(cat(race)), writer->instance()),
                     [&](Outcome outcome) { won += outcome == Outcome::committed ? 1 : 0; });
    }
  }
  for (Store* one : {store.get(), other.get(), store.get()}) sync(*one);
  EXPECT_EQ(won, 100);
  ASSERT_EQ(heard.size(), 100);
  for (std::string& change : heard) change.ends_with('*') ? change.pop_back() : change.push_back('*');
  EXPECT_EQ(heard, other_heard);
}

TEST_P(AnySharedStore, AMessageArrivesAfterItsSendersEarlierCommits) {
  std::string arrived;
  other->on_message([&](std::string_view message) { arrived = cat(message, other->get(key("a")).text()); });
  store->commit(Transaction().put(key("a"), "written"), nullptr);
  store->send("second", "it is ");
  until([&] { return !arrived.empty(); });
  EXPECT_EQ(arrived, "it is written");
}

const auto kNamed = [](const auto& kind) { return std::string(kind.param); };
INSTANTIATE_TEST_SUITE_P(On, AnyStore, ::testing::Values("sqlite", "redis", "simulated"), kNamed);
INSTANTIATE_TEST_SUITE_P(On, AnySharedStore, ::testing::Values("redis", "simulated"), kNamed);

}  // namespace

}  // namespace fleet::store
