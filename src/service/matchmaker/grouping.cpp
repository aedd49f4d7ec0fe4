#include "service/matchmaker/grouping.h"

#include <algorithm>

#include "service/matchmaker/teams.h"

namespace fleet::matchmaker {

namespace {

// Beyond what would fill the match twice over.
constexpr size_t kSparePartners = 16;
constexpr size_t kSpareLooks = 256;
constexpr int64_t kSearchSteps = 2000;
constexpr int64_t kWorkPerSum = 8;

}  // namespace

void Grouping::add(const Ticket& ticket, const LocationSet& places) {
  const auto index = static_cast<Index>(all_.size());
  all_.push_back({&ticket, places});
  compatibility_.add(ticket, now_);
  work_.done += Work::kPerTicket + compatibility_.cost_of(index);
  waiting_.push_back(true);
  if (places.none()) return;
  lanes_[ticket.party_size].members.push_back(index);
  players_ += ticket.party_size;
  has_text_rules_ |= !ticket.text_rules.empty();
}

void Grouping::leave(Index index) {
  waiting_[index] = false;
  if (all_[index].places.any()) players_ -= all_[index].party_size;
}

bool Grouping::accept_each_other(Index one, Index other) {
  work_.done += compatibility_.cost_of(one) + compatibility_.cost_of(other);
  return compatibility_.between(one, other);
}

std::optional<TicketGroup> Grouping::advance(const LocationSet& open) {
  bool may_match = turn_.has_begun || begin_turn(open);
  while (may_match) {
    if (turn_.levels.empty()) {
      may_match = begin_smaller_size();
    } else if (turn_.levels.back().seats == 0) {
      return take_group();
    } else {
      try_next_partner();
    }
    if (may_match && work_.is_used_up()) return std::nullopt;
  }
  left_.push_back(anchor());
  end_turn();
  return std::nullopt;
}

bool Grouping::begin_turn(const LocationSet& open) {
  work_.done += Work::kPerTicket;
  leave(anchor_);  // Matched or not, so that it stands in nobody's way.
  turn_.places = all_[anchor_].places & open;
  const Ticket& oldest = ticket(anchor_);
  if (turn_.places.none() || players_ + oldest.party_size < oldest.smallest_match_at(now_)) return false;
  turn_.has_begun = true;
  turn_.has_spares = false;  // In a long queue, the first few partners nearly always do.
  find_partners();
  return true;
}

void Grouping::end_turn() {
  turn_.has_begun = false;
  turn_.levels.clear();
  turn_.chosen.clear();
  while (anchor_ < all_.size() && !waiting_[anchor_]) ++anchor_;
}

// Of each party size that fits, some tickets that could play with the anchor. Oldest first.
void Grouping::find_partners() {
  const Ticket& oldest = ticket(anchor_);
  turn_.partners.clear();
  turn_.size = oldest.session_size + 1;
  turn_.steps = kSearchSteps;
  const int64_t seats = oldest.session_size - oldest.party_size;
  const auto lead = Compatibility::lead_of(oldest, now_);
  for (auto& [party_size, lane] : lanes_) {
    if (party_size > seats) break;
    size_t wanted = static_cast<size_t>(2 * seats / party_size) + (turn_.has_spares ? kSparePartners : 0);
    size_t looks = wanted + kSpareLooks;
    const auto consider = [&](Index index) {
      ++work_.done;
      if ((all_[index].places & turn_.places).any() && accept_each_other(anchor_, index)) {
        turn_.partners.push_back(index);
        --wanted;
      }
      return wanted > 0 && --looks > 0;
    };
    sorted_tickets_of(lane, lead ? std::optional(lead->first) : std::nullopt)
        .walk(lead ? lead->second : Window{0, 0}, waiting_, consider);
  }
  std::ranges::sort(turn_.partners);
}

// Opens a search for the next size, unless that size plainly cannot be filled. False once there is nothing left to try.
bool Grouping::begin_smaller_size() {
  const Ticket& oldest = ticket(anchor_);
  const int64_t size = --turn_.size;
  if (size < (turn_.has_spares ? oldest.smallest_match_at(now_) : oldest.session_size)) {
    if (turn_.has_spares) return false;
    turn_.has_spares = true;
    find_partners();
    return true;
  }

  std::vector<Index>& partners = turn_.partners;
  work_.done += 1 + std::ssize(partners);
  std::erase_if(partners, [&](Index partner) { return all_[partner].smallest_match > size; });
  int64_t most = oldest.party_size;
  for (const Index partner : partners) most += all_[partner].party_size;
  if (most < size) {
    turn_.size = most + 1;
    return true;
  }
  if (oldest.teams > 0 && size % oldest.teams != 0) return true;

  // Each size gets at least its plain try.
  turn_.steps = std::max<int64_t>(turn_.steps, 0) + (2 * std::ssize(partners));
  work_.done += kWorkPerSum * std::ssize(partners);
  turn_.sums.resize(partners.size() + 1);
  turn_.sums.back() = 1;
  for (size_t i = partners.size(); i-- > 0;) {
    turn_.sums[i] = turn_.sums[i + 1] | (turn_.sums[i + 1] << all_[partners[i]].party_size);
  }
  if (oldest.teams > 0) {
    const int64_t teammates = (size / oldest.teams) - oldest.party_size;
    if (teammates < 0 || !turn_.sums.front()[teammates]) return true;
  }
  turn_.levels.push_back({0, size - oldest.party_size, turn_.places});
  return true;
}

void Grouping::try_next_partner() {
  ++work_.done;
  Level& level = turn_.levels.back();
  if (!turn_.sums[level.next_partner][level.seats] || turn_.steps-- <= 0) {
    turn_.levels.pop_back();
    if (!turn_.chosen.empty()) turn_.chosen.pop_back();
    return;
  }
  const Index partner = turn_.partners[level.next_partner++];
  const Level deeper{level.next_partner, level.seats - all_[partner].party_size, level.places & all_[partner].places};
  if (deeper.seats < 0 || !turn_.sums[deeper.next_partner][deeper.seats] || deeper.places.none()) return;
  if (!std::ranges::all_of(turn_.chosen, [&](Index member) { return accept_each_other(member, partner); })) return;
  turn_.chosen.push_back(partner);
  if (can_play_together()) {
    turn_.levels.push_back(deeper);
  } else {
    turn_.chosen.pop_back();
  }
}

// What the anchor and those chosen must meet together, beyond each pair.
bool Grouping::can_play_together() {
  const int64_t teams = ticket(anchor_).teams;
  if (teams > 0 && all_[turn_.chosen.back()].party_size > 1) {
    std::vector<int64_t> sizes{all_[anchor_].party_size};
    for (const Index partner : turn_.chosen) sizes.push_back(all_[partner].party_size);
    if (!fit_in_teams(std::move(sizes), teams, turn_.size / teams, work_)) return false;
  }
  if (!has_text_rules_) return true;
  std::vector<const Ticket*> tickets{anchor()};
  for (const Index partner : turn_.chosen) {
    tickets.push_back(&ticket(partner));
    work_.done += compatibility_.cost_of(partner);
  }
  return choose_values(tickets).has_value();
}

TicketGroup Grouping::take_group() {
  TicketGroup group{{anchor()}, turn_.levels.back().places};
  for (const Index partner : turn_.chosen) {
    group.tickets.push_back(&ticket(partner));
    leave(partner);
  }
  end_turn();
  return group;
}

SortedTickets& Grouping::sorted_tickets_of(Lane& lane, std::optional<std::string_view> attribute) {
  if (const auto built = lane.sortings.find(attribute); built != lane.sortings.end()) return built->second;
  work_.done += Work::kPerTicket * std::ssize(lane.members) / 4;
  std::vector<SortedTickets::Entry> entries;
  for (const Index index : lane.members) {
    if (const auto value = attribute ? compatibility_.value_of(index, *attribute) : 0) {
      entries.push_back({*value, index});
    }
  }
  return lane.sortings.try_emplace(attribute, std::move(entries)).first->second;
}

}  // namespace fleet::matchmaker
