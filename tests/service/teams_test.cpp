#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/text.h"
#include "service/matchmaker/match.h"
#include "service/matchmaker/teams.h"

namespace fleet::matchmaker {

namespace {

// Of the teams' sums. Endless if the teams are not of one size.
double spread_of(const std::vector<Party>& parties, const std::vector<int64_t>& places, int64_t teams) {
  std::vector<int64_t> sizes(teams);
  std::vector<double> sums(teams);
  for (size_t party = 0; party < parties.size(); ++party) {
    sizes.at(places[party]) += parties[party].size;
    sums.at(places[party]) += static_cast<double>(parties[party].size) * parties[party].strength;
  }
  return std::ranges::max(sizes) == std::ranges::min(sizes) ? std::ranges::max(sums) - std::ranges::min(sums)
                                                            : INFINITY;
}

double least_spread(const std::vector<Party>& parties, int64_t teams, std::vector<int64_t> places = {}) {
  if (places.size() == parties.size()) return spread_of(parties, places, teams);
  double least = INFINITY;
  for (places.push_back(0); places.back() < teams; ++places.back()) {
    least = std::min(least, least_spread(parties, teams, places));
  }
  return least;
}

std::vector<Party> random_parties(Random& random, int64_t players, int64_t largest) {
  std::vector<Party> parties;
  for (; players > 0; players -= parties.back().size) {
    parties.push_back({random.between(1, std::min(players, largest)), static_cast<double>(random.between(0, 3000))});
  }
  return parties;
}

std::vector<int64_t> sizes_of(const std::vector<Party>& parties) {
  std::vector<int64_t> sizes(parties.size());
  std::ranges::transform(parties, sizes.begin(), &Party::size);
  return sizes;
}

TEST(Teams, SmallMatchesFitAndAreBalancedExactlyAsWellAsCanBe) {
  Work work;
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    Random random(seed);
    const int64_t teams = random.between(2, 3);
    const int64_t size = random.between(1, teams == 2 ? 5 : 3);
    const std::vector<Party> parties = random_parties(random, teams * size, size);
    const double best = least_spread(parties, teams);
    ASSERT_EQ(fit_in_teams(sizes_of(parties), teams, size, work), std::isfinite(best)) << seed;
    if (std::isfinite(best)) {
      ASSERT_EQ(spread_of(parties, make_teams(parties, teams, work), teams), best) << seed;
    }
  }
}

TEST(Teams, LargeMatchesHaveEqualTeamsWhoseMeansAreNear) {
  Work work;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    Random random(seed);
    const std::vector<Party> parties = random_parties(random, 200, 4);
    ASSERT_TRUE(fit_in_teams(sizes_of(parties), 4, 50, work));
    EXPECT_LT(spread_of(parties, make_teams(parties, 4, work), 4) / 50, 5) << seed;
  }
}

TEST(Teams, EveryMatchThatFormsHasWholeTeamsAndAValueThatAllAccept) {
  const Time now(1'790'000'000s);
  const wire::Identity identity;
  const wire::Meta meta;
  const std::vector<Host> hosts = {{&identity, &meta, "eu", 100}};
  size_t formed = 0;
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    Random random(seed);
    std::deque<Ticket> tickets;
    std::vector<const Ticket*> waiting;
    while (waiting.size() < 20) {
      waiting.push_back(&tickets.emplace_back(
          Ticket{.created_at = now,
                 .session_size = 8,
                 .party_size = random.between(1, 4),
                 .min_session_size = 4,
                 .traits = {{"maps", {{cat(random.between(0, 3)), cat(random.between(0, 3))}, true}}},
                 .text_rules = {{"maps", TextRule::Kind::overlap}},
                 .teams = 2}));
    }
    for (const Match& match : plan(waiting, hosts, now).matches) {
      ++formed;
      const Json context = match.context();
      std::vector<Party> parties;
      for (const Ticket* ticket : match.tickets) {
        parties.push_back({ticket->party_size});
        EXPECT_GT(std::ranges::count(ticket->traits.at("maps").values, context["chosen"]["maps"].text()), 0) << seed;
      }
      EXPECT_EQ(spread_of(parties, match.teams, 2), 0) << seed;
    }
  }
  EXPECT_GT(formed, 600U);
}

}  // namespace

}  // namespace fleet::matchmaker
