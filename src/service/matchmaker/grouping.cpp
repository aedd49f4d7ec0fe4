#include "service/matchmaker/grouping.h"

#include <algorithm>
#include <functional>

#include "service/matchmaker/teams.h"

namespace fleet::matchmaker {

namespace {

using Index = Grouping::Index;

// Beyond what would fill the match twice over.
constexpr size_t kSparePartners = 16;
constexpr size_t kSpareLooks = 256;
constexpr int64_t kSearchSteps = 2000;

// Finds, among some partners, the oldest that fill exactly so many seats and all accept each other.
class Search {
 public:
  Search(const std::vector<Candidate>& all, const Compatibility& compatibility, std::vector<Index> partners,
         int64_t& steps)
      : all_(all),
        compatibility_(compatibility),
        partners_(std::move(partners)),
        steps_(steps),
        sums_(partners_.size() + 1) {
    sums_.back().set(0);
    for (size_t i = partners_.size(); i-- > 0;) {
      sums_[i] = sums_[i + 1] | (sums_[i + 1] << all_[partners_[i]].party_size);
    }
  }

  bool can_add_up_to(int64_t seats) const { return seats >= 0 && sums_.front()[seats]; }

  bool fill(size_t from, int64_t seats, const Places& places) {
    if (seats == 0) {
      shared = places;
      return true;
    }
    for (size_t i = from; sums_[i][seats] && steps_-- > 0; ++i) {
      const Candidate& next = all_[partners_[i]];
      const int64_t left = seats - next.party_size;
      const auto accepts = [&](Index member) { return compatibility_.between(member, partners_[i]); };
      if (left < 0 || !sums_[i + 1][left] || (places & next.places).none() || !std::ranges::all_of(chosen, accepts)) {
        continue;
      }
      chosen.push_back(partners_[i]);
      if ((!is_viable || is_viable()) && fill(i + 1, left, places & next.places)) return true;
      chosen.pop_back();
    }
    return false;
  }

  std::function<bool()> is_viable;  // What those chosen must meet together, beyond each pair.
  std::vector<Index> chosen;
  Places shared;

 private:
  const std::vector<Candidate>& all_;
  const Compatibility& compatibility_;
  std::vector<Index> partners_;
  int64_t& steps_;
  std::vector<std::bitset<wire::kMaxSessionSize + 1>> sums_;  // What the partners from here on can add up to.
};

}  // namespace

Index Grouping::add(const Ticket& ticket, const Places& places) {
  const auto index = static_cast<Index>(all_.size());
  all_.push_back({&ticket, places});
  compatibility_.add(ticket, now_);
  waiting_.push_back(true);
  lanes_[ticket.party_size].members.push_back(index);
  players_ += ticket.party_size;
  has_text_rules_ |= !ticket.text_rules.empty();
  return index;
}

void Grouping::leave(Index index) {
  waiting_[index] = false;
  players_ -= all_[index].party_size;
}

std::optional<Group> Grouping::form_around(Index oldest, const Places& open) {
  leave(oldest);  // Matched or not, so that it stands in nobody's way.
  const Ticket& anchor = ticket(oldest);
  const Places places = all_[oldest].places & open;
  const int64_t smallest = now_ >= anchor.relaxes_at() ? anchor.smallest_match() : anchor.session_size;
  if (places.none() || players_ + anchor.party_size < smallest) return std::nullopt;

  // In a long queue, the first few partners nearly always do.
  if (auto group = form(oldest, places, anchor.session_size, 0)) return group;
  return form(oldest, places, smallest, kSparePartners);
}

bool Grouping::can_play_together(Index oldest, const std::vector<Index>& partners, int64_t size) const {
  const int64_t teams = ticket(oldest).teams;
  if (teams > 0 && all_[partners.back()].party_size > 1) {
    std::vector<int64_t> sizes{all_[oldest].party_size};
    for (const Index partner : partners) sizes.push_back(all_[partner].party_size);
    if (!fit_in_teams(std::move(sizes), teams, size / teams)) return false;
  }
  if (!has_text_rules_) return true;
  std::vector<const Ticket*> tickets{&ticket(oldest)};
  for (const Index partner : partners) tickets.push_back(&ticket(partner));
  return choose_values(tickets).has_value();
}

std::optional<Group> Grouping::form(Index oldest, const Places& places, int64_t smallest, size_t spares) {
  const Ticket& anchor = ticket(oldest);
  std::vector<Index> partners = partners_of(oldest, places, spares);
  int64_t steps = kSearchSteps;
  for (int64_t size = anchor.session_size; size >= smallest; --size) {
    std::erase_if(partners, [&](Index partner) { return all_[partner].smallest_match > size; });
    int64_t most = anchor.party_size;
    for (const Index partner : partners) most += all_[partner].party_size;
    if (most < size) {
      size = most + 1;
      continue;
    }
    if (anchor.teams > 0 && size % anchor.teams != 0) continue;
    steps = std::max<int64_t>(steps, 0) + (2 * std::ssize(partners));  // Each size gets at least its plain try.
    Search search(all_, compatibility_, partners, steps);
    if (anchor.teams > 0 && !search.can_add_up_to((size / anchor.teams) - anchor.party_size)) continue;
    if (anchor.teams > 0 || has_text_rules_) {
      search.is_viable = [&] { return can_play_together(oldest, search.chosen, size); };
    }
    if (!search.fill(0, size - anchor.party_size, places)) continue;
    Group group{{&anchor}, search.shared};
    for (const Index partner : search.chosen) {
      group.tickets.push_back(&ticket(partner));
      leave(partner);
    }
    return group;
  }
  return std::nullopt;
}

// Of each party size that fits, some tickets that could play with the anchor. Oldest first.
std::vector<Index> Grouping::partners_of(Index oldest, const Places& places, size_t spares) {
  const Ticket& anchor = ticket(oldest);
  std::vector<Index> partners;
  const int64_t seats = anchor.session_size - anchor.party_size;
  const auto lead = Compatibility::lead_of(anchor, now_);
  for (auto& [party_size, lane] : lanes_) {
    if (party_size > seats) break;
    size_t wanted = static_cast<size_t>(2 * seats / party_size) + spares;
    size_t looks = wanted + kSpareLooks;
    const auto consider = [&](Index index) {
      if ((all_[index].places & places).any() && compatibility_.between(oldest, index)) {
        partners.push_back(index);
        --wanted;
      }
      return wanted > 0 && --looks > 0;
    };
    lineup_of(lane, lead ? std::optional(lead->first) : std::nullopt)
        .walk(lead ? lead->second : Window{0, 0}, waiting_, consider);
  }
  std::ranges::sort(partners);
  return partners;
}

Lineup& Grouping::lineup_of(Lane& lane, std::optional<std::string_view> attribute) const {
  if (const auto built = lane.lineups.find(attribute); built != lane.lineups.end()) return built->second;
  std::vector<Lineup::Entry> entries;
  for (const Index index : lane.members) {
    if (const auto value = attribute ? compatibility_.value_of(index, *attribute) : 0) {
      entries.push_back({*value, index});
    }
  }
  return lane.lineups.try_emplace(attribute, std::move(entries)).first->second;
}

}  // namespace fleet::matchmaker
