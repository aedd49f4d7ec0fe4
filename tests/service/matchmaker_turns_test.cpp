// Which queues the matchmaker searches, and how they share its work. Work is counted, and nothing here is timed.

#include "service/matchmaker/matchmaker.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace fleet::matchmaker {

namespace {

constexpr auto kPlayer = "anon:1";

struct Turns : ::testing::Test {
  Matchmaker matchmaker;
  Changes changes;
  Time now{1'790'000'000s};
  int64_t arrivals = 0;
  const wire::Identity identity;
  const wire::Meta meta;
  const wire::Joinable record{.queue = "default"};
  std::vector<Match> matches;
  std::vector<SharedTicket> matched;
  UnmetDemand unmet;
  size_t searches = 0;
  int64_t work = 0;

  SharedTicket add(Ticket ticket) {
    ticket.created_at = now;
    ticket.arrival = ++arrivals;
    return changes.tickets.emplace_back(std::make_shared<Ticket>(std::move(ticket)), true).ticket;
  }

  // Parties of 2 and 3 that add up to a match in very many ways, none of which fills its teams.
  void add_costly_queue(const std::string& name, const std::string& owner = "") {
    for (int number = 0; number < 200; ++number) {
      const int64_t party = number % 20 == 0 ? 2 : 3;
      add({.queue = name, .session_size = 64, .party_size = party, .teams = 16, .owner = owner});
    }
  }

  void set_hosts(std::vector<Host> hosts) { changes.hosts = std::make_shared<std::vector<Host>>(std::move(hosts)); }
  Host host(const char* location, int64_t sessions) const { return {&identity, &meta, location, sessions}; }

  TurnResult turn() {
    now += 1ms;
    TurnResult plan = matchmaker.turn(std::exchange(changes, {}), now);
    matches.insert(matches.end(), plan.matches.begin(), plan.matches.end());
    matched.insert(matched.end(), plan.matched.begin(), plan.matched.end());
    if (plan.unmet) unmet = *plan.unmet;
    searches += plan.searches_begun;
    work += plan.work;
    return plan;
  }

  // Until nothing is due within a second. Answers how many searches that began.
  size_t settle() {
    const size_t before = searches;
    for (Time next = turn().next_turn_at; next <= now + 1s; next = turn().next_turn_at) now = std::max(now, next - 1ms);
    return searches - before;
  }
};

TEST_F(Turns, ATicketHasOnlyItsOwnQueueSearched) {
  set_hosts({host("eu", 9)});
  for (int queue = 0; queue < 50; ++queue) add({.queue = cat(queue), .session_size = 4});
  EXPECT_EQ(settle(), 50U);
  add({.queue = "7", .session_size = 4});
  EXPECT_EQ(settle(), 1U);
  EXPECT_EQ(settle(), 0U);
}

TEST_F(Turns, AQueueIsSearchedAgainOnlyWhenALocationOpensOrCloses) {
  set_hosts({host("eu", 9)});
  for (int count = 0; count < 2; ++count) add({.session_size = 4, .party_size = 3});
  add({.queue = "too few", .session_size = 4});
  settle();
  set_hosts({host("eu", 3), host("eu", 1)});
  EXPECT_EQ(settle(), 0U);
  set_hosts({host("eu", 3), host("us", 1)});
  EXPECT_EQ(settle(), 1U);
}

TEST_F(Turns, AQueueIsSearchedAgainWhenItsTimeToRelaxComes) {
  set_hosts({host("eu", 9)});
  const SharedTicket ticket = add({.session_size = 4, .min_session_size = 1, .relax_after = 10s});
  add({.queue = "other", .session_size = 4});
  EXPECT_EQ(turn().next_turn_at, ticket->relaxes_at());
  now = ticket->relaxes_at();
  EXPECT_EQ(settle(), 1U);
  EXPECT_EQ(matches.size(), 1U);
}

TEST_F(Turns, NewSeatsHaveOnlyTheirJoinersSearched) {
  add({.session_size = 4, .join_in_progress = true});
  add({.session_size = 6});
  add({.queue = "other", .session_size = 4, .join_in_progress = true});
  settle();
  set_hosts({{&identity, &meta, "eu", 0, &record, 2}});
  EXPECT_EQ(settle(), 1U);
  EXPECT_TRUE(matches.size() == 1 && matches.front().backfill);
}

TEST_F(Turns, ACostlySearchTakesManyShortTurnsAndAnotherQueueIsMatchedInTheNext) {
  set_hosts({host("eu", 9)});
  add_costly_queue("costly");
  for (int count = 0; count < 20; ++count) {
    const SharedTicket ticket = add({.queue = "plain"});
    const TurnResult plan = turn();
    EXPECT_EQ(plan.matched, std::vector{ticket});
    EXPECT_LT(plan.work, 2 * Matchmaker::kSlice);
    EXPECT_LE(plan.next_turn_at, now);
    set_hosts({host("eu", 9)});
  }
}

TEST_F(Turns, PlayersCostlyQueuesShareOneSliceAndLeaveTheOthersTheirs) {
  set_hosts({host("eu", 9)});
  for (int queue = 0; queue < 10; ++queue) add_costly_queue(cat(queue), kPlayer);
  turn();
  work = 0;
  for (int count = 0; count < 20; ++count) turn();
  EXPECT_LT(work, 11 * Matchmaker::kSlice);

  add({.queue = "a backend's"});
  add({.queue = "a player's", .owner = kPlayer});
  EXPECT_EQ(turn().matches.size(), 2U);
}

TEST_F(Turns, ABackendsTicketDoesNotWaitBehindThePlayersManyNewQueues) {
  set_hosts({host("eu", 9)});
  for (int queue = 0; queue < 2000; ++queue) add({.queue = cat(queue), .session_size = 8, .owner = kPlayer});
  add({.queue = "a backend's"});
  const TurnResult plan = turn();
  EXPECT_EQ(plan.matches.size(), 1U);
  EXPECT_LT(plan.searches_begun, 50U);
}

TEST_F(Turns, ATicketThatLeavesAndReturnsDuringASearchIsInItsMatchOnce) {
  set_hosts({host("eu", 1000)});
  std::vector<SharedTicket> tickets(2100);
  for (SharedTicket& ticket : tickets) ticket = add({.session_size = 7});
  ASSERT_TRUE(turn().matches.empty()) << "the search has not yet read the whole queue";
  for (const bool is_waiting : {false, true}) {
    for (const SharedTicket& ticket : tickets) changes.tickets.push_back({ticket, is_waiting});
  }
  settle();
  EXPECT_EQ(matches.size(), 300U);
  for (const Match& match : matches) EXPECT_EQ(std::set(match.tickets.begin(), match.tickets.end()).size(), 7U);
}

TEST_F(Turns, ALongQueueIsMatchedBesideACostlyOne) {
  set_hosts({host("eu", 5000)});
  add_costly_queue("costly");
  for (int count = 0; count < 4000; ++count) add({.session_size = 2});
  for (int count = 0; count < 100; ++count) turn();
  EXPECT_EQ(matches.size(), 2000U);
}

TEST_F(Turns, TheOneFreeServerGoesToTheOldestEvenIfItsQueueIsLong) {
  const SharedTicket oldest = add({.session_size = 2});
  for (int count = 1; count < 4000; ++count) add({.session_size = 2});
  add({.queue = "short"});
  settle();
  EXPECT_EQ(unmet.servers, 2001);
  set_hosts({host("eu", 1)});
  ASSERT_EQ(turn().matches.size(), 1U);
  EXPECT_EQ(matches.front().tickets.front(), oldest.get());
  EXPECT_EQ(unmet.servers, 2000);
}

TEST_F(Turns, QueuesShareTheRoomOfAnOfferAndMoveUpWhenItFrees) {
  const PoolKey first{"first"};
  const PoolKey second{"second"};
  changes.offers = {{.pool = first, .room = 1}, {.pool = second, .room = 1}};
  add({.queue = "a"});
  const SharedTicket leaver = add({.queue = "b"});
  add({.queue = "c"});
  settle();
  EXPECT_EQ(unmet.by_pool, (Waiting{{first, 2}, {second, 1}}));
  changes.tickets.push_back({leaver, false});
  settle();
  EXPECT_EQ(unmet.by_pool, (Waiting{{first, 1}, {second, 1}}));
}

TEST_F(Turns, WhateverChangesUnderItsSearchesNoTicketIsMatchedTwiceOrAfterItLeftAndNoMatchIsMissed) {
  Random random(1);
  std::vector<SharedTicket> all;
  std::set<SharedTicket> waiting;
  const auto check = [&] {
    for (const SharedTicket& ticket : std::exchange(matched, {})) ASSERT_EQ(waiting.erase(ticket), 1U);
  };
  for (int round = 0; round < 300; ++round) {
    for (int64_t count = random.one_in(30) ? 1000 : random.between(0, 3); count > 0; --count) {
      const char* owner = random.one_in(2) ? kPlayer : "";
      waiting.insert(all.emplace_back(add({.queue = owner, .session_size = random.between(2, 3), .owner = owner})));
    }
    for (int count = 0; count < 5 && !all.empty(); ++count) {
      const SharedTicket& leaver = all[random.between(0, std::ssize(all) - 1)];
      waiting.erase(leaver);
      changes.tickets.push_back({leaver, false});
    }
    if (random.one_in(3)) set_hosts({host("eu", random.between(0, 20)), host("us", random.between(0, 1))});
    turn();
    check();
  }
  set_hosts({host("asia", 100'000)});
  settle();
  check();
  EXPECT_LE(waiting.size(), 6U);  // Of each of the four kinds, fewer than fill a match.
  EXPECT_EQ(unmet.servers, 0);
}

}  // namespace

}  // namespace fleet::matchmaker
