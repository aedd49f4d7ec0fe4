#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "base/text.h"
#include "service/matchmaker/match.h"

namespace fleet::matchmaker {

namespace {

constexpr Time kNow{1'790'000'000s};
constexpr std::array kLocations = {"eu", "us", "asia"};

struct Fleet {
  std::deque<Ticket> tickets;
  std::deque<wire::Identity> identities;
  std::deque<wire::Meta> metas;
  std::deque<wire::Joinable> records;
  std::vector<Host> hosts;

  Ticket& add(int64_t size, int64_t party = 1) {
    return tickets.emplace_back(Ticket{.id = TicketId(cat(tickets.size())),
                                       .created_at = kNow - 100s + Millis(tickets.size()),
                                       .session_size = size,
                                       .party_size = party});
  }
  Host& add_host(const char* location, int64_t sessions) {
    return hosts.emplace_back(&identities.emplace_back(), &metas.emplace_back(wire::Meta{{"location", location}}),
                              location, sessions);
  }
  TurnResult run() const {
    std::vector<const Ticket*> waiting;
    waiting.reserve(tickets.size());
    for (const Ticket& ticket : tickets) waiting.push_back(&ticket);
    return plan(waiting, hosts, kNow);
  }
  std::string groups() const {
    std::string text;
    for (const Match& match : run().matches) {
      for (const Ticket* ticket : match.tickets) text += cat(ticket->id, " ");
      text += "| ";
    }
    return text;
  }
};

void want_skill(Ticket& ticket, double skill, double within, double widen = 0) {
  ticket.attributes["skill"] = skill;
  ticket.rules = {{"skill", skill, within, widen, 15}};
}

void fill_at_random(Fleet& fleet, Random& random, bool ample_servers) {
  for (int64_t count = random.between(1, 12); count > 0; --count) {
    const int64_t size = random.between(3, 4);
    Ticket& ticket = fleet.add(size, random.between(1, 3));
    ticket.queue = random.one_in(6) ? "other" : "default";
    ticket.join_in_progress = random.one_in(3);
    if (random.one_in(8)) ticket.filters.meta["location"] = "eu";
    if (!random.one_in(4)) {
      want_skill(ticket, static_cast<double>(random.between(0, 40)), static_cast<double>(random.between(0, 30)),
                 random.one_in(2) ? 1 : 0);
    }
    if (random.one_in(3)) ticket.rules.clear();
    if (random.one_in(2)) ticket.min_session_size = random.between(ticket.party_size, size);
    ticket.relax_after = Seconds(random.between(0, 200));
    if (random.one_in(2)) continue;
    for (const char* location : kLocations) {
      ticket.latency.set(location, static_cast<double>(random.between(10, 99)));
    }
    if (random.one_in(2)) ticket.latency.ceiling = 60;
  }
  for (const char* location : kLocations) {
    Host& host = fleet.add_host(location, ample_servers ? 100 : random.between(0, 1));
    if (random.one_in(2)) continue;
    host.open_seats = random.between(0, 4);
    host.joinable =
        &fleet.records.emplace_back(wire::Joinable{.queue = "default",
                                                   .session_size = random.one_in(2) ? std::optional(4) : std::nullopt,
                                                   .attributes = {{"skill", 20}}});
  }
}

// The rules again, written the slow and plain way.
bool accepts(const Ticket& ticket, const wire::Attributes& other) {
  if (ticket.rules.empty()) return true;
  const Rule& rule = ticket.rules.front();
  return other.contains("skill") &&
         std::abs(other.at("skill") - rule.own_value) <= rule.max_difference + (rule.widen_per_second > 0 ? 15 : 0);
}

bool can_play_on(const Ticket& ticket, const Host& host) {
  return (ticket.filters.meta.empty() || host.location == "eu") &&
         (!ticket.latency.ceiling || std::ranges::any_of(ticket.latency.measured, [&](const auto& entry) {
           return entry.first == host.location && entry.second <= 60;
         }));
}

bool is_fair_match(const std::vector<const Ticket*>& group, const Host& host) {
  const Ticket& oldest = *group.front();
  const int64_t players = Match{group}.players();
  if (players > oldest.session_size ||
      (players < oldest.session_size && kNow < oldest.created_at + oldest.relax_after)) {
    return false;
  }
  return std::ranges::all_of(group, [&](const Ticket* one) {
    return one->queue == oldest.queue && one->session_size == oldest.session_size && one->filters == oldest.filters &&
           can_play_on(*one, host) && players >= one->min_session_size.value_or(one->session_size) &&
           std::ranges::all_of(group,
                               [&](const Ticket* other) { return other == one || accepts(*one, other->attributes); });
  });
}

bool is_fair_backfill(const Match& match) {
  const wire::Joinable& record = *match.host->joinable;
  return match.players() <= match.host->open_seats && std::ranges::all_of(match.tickets, [&](const Ticket* one) {
           return one->join_in_progress && one->queue == record.queue &&
                  (!record.session_size || record.session_size == one->session_size) &&
                  accepts(*one, record.attributes) && can_play_on(*one, *match.host);
         });
}

bool any_match_among(const std::vector<const Ticket*>& left, const std::vector<Host>& hosts) {
  for (size_t subset = 1; subset < size_t{1} << left.size(); ++subset) {
    std::vector<const Ticket*> group;
    for (size_t i = 0; i < left.size(); ++i) {
      if ((subset >> i & 1) != 0) group.push_back(left[i]);
    }
    if (std::ranges::any_of(hosts,
                            [&](const Host& host) { return host.free_sessions > 0 && is_fair_match(group, host); })) {
      return true;
    }
  }
  return false;
}

TEST(Matchmaker, BreaksNoRuleAndLeavesNoPossibleMatchUnmade) {
  size_t matches = 0;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    Random random(seed);
    Fleet fleet;
    fill_at_random(fleet, random, seed % 2 == 0);
    std::vector<Host> hosts_left = fleet.hosts;
    std::set<const Ticket*> placed;
    for (const Match& match : fleet.run().matches) {
      ++matches;
      for (const Ticket* ticket : match.tickets) ASSERT_TRUE(placed.insert(ticket).second);
      ASSERT_TRUE(match.backfill ? is_fair_backfill(match) : is_fair_match(match.tickets, *match.host));
      ASSERT_TRUE(match.backfill || --hosts_left[match.host - fleet.hosts.data()].free_sessions >= 0);
    }
    std::vector<const Ticket*> left;
    for (const Ticket& ticket : fleet.tickets) {
      if (!placed.contains(&ticket)) left.push_back(&ticket);
    }
    ASSERT_FALSE(any_match_among(left, hosts_left));
  }
  EXPECT_GT(matches, 2000);
}

TEST(Matchmaker, TheOldestGoFirstEvenAcrossQueuesAndTheRestAskForServers) {
  Fleet fleet;
  fleet.add_host("eu", 2);
  fleet.add(9).queue = "stuck";
  for (const char* queue : {"a", "b", "a", "b", "b"}) fleet.add(1).queue = queue;
  EXPECT_EQ(fleet.groups(), "1 | 2 | ");
  EXPECT_EQ(fleet.run().unmet.value().servers, 3);
}

TEST(Matchmaker, AnOlderPartnerBeatsANearerOne) {
  Fleet fleet;
  fleet.add_host("eu", 9);
  for (const double skill : {1000, 1090, 1001}) want_skill(fleet.add(2), skill, 100);
  EXPECT_EQ(fleet.groups(), "0 1 | ");
}

TEST(Matchmaker, ThousandsThatCannotMatchHideNoMatch) {
  Fleet by_size;
  by_size.add_host("eu", 9);
  for (int count = 0; count < 3000; ++count) by_size.add(4, 3);
  by_size.add(4);
  EXPECT_EQ(by_size.groups(), "0 3000 | ");

  Fleet by_skill;
  by_skill.add_host("eu", 9);
  for (int count = 0; count < 3000; ++count) want_skill(by_skill.add(2), count * 100, 1);
  want_skill(by_skill.add(2), 1, 1);
  EXPECT_EQ(by_skill.groups(), "0 3000 | ");
}

TEST(Matchmaker, EachOfManyFiltersFindsItsOwnServer) {
  Fleet fleet;
  for (int lobby = 0; lobby < 100; ++lobby) {
    fleet.add_host("eu", 1);
    fleet.metas.back()["lobby"] = cat(lobby);
    fleet.identities.back().version = cat(lobby % 2);
    fleet.add(1).filters = {.version = "0", .meta = {{"lobby", cat(100 - lobby)}, {"location", "eu"}}};
  }
  fleet.add(1).filters = {.version = "1"};
  const TurnResult planned = fleet.run();
  EXPECT_EQ(planned.matches.size(), 50);  // Lobbies 98, 96 … 2, and the first server of version 1.
  for (const Match& match : planned.matches) {
    EXPECT_TRUE(match.tickets.front()->filters.admit(match.host->identity->version, *match.host->meta,
                                                     match.host->needs_version));
  }
  EXPECT_EQ(planned.matches.back().host, &fleet.hosts[1]);
}

TEST(Matchmaker, TheLargestMatchFitsItsContext) {
  Fleet fleet;
  fleet.add_host("eu", 1);
  const Json body{{"sessionSize", 1000},
                  {"ticketId", std::string(100, 'i')},
                  {"context", RawJson{Json{{"a", std::string(70, 'x')}}.dump()}}};
  for (int count = 0; count < 1000; ++count) fleet.tickets.push_back(*read_json(body, read_ticket));
  const size_t bytes = fleet.run().matches.at(0).context().dump().size();
  EXPECT_TRUE(bytes > 250'000 && bytes <= 256 << 10) << bytes;
}

}  // namespace

}  // namespace fleet::matchmaker
