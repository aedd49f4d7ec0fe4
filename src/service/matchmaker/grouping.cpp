#include "service/matchmaker/grouping.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace fleet::matchmaker {

namespace {

using Index = uint32_t;  // Into the candidates, so a lower one is older.

// Beyond what would fill the match twice over.
constexpr size_t kSparePartners = 16;
constexpr size_t kSpareLooks = 256;
constexpr int64_t kSearchSteps = 2000;

bool compatible(const Ticket& one, const Ticket& other, Time now) {
  return one.admits(other.attributes, now) && other.admits(one.attributes, now);
}

// The waiting tickets of one party size.
struct Lane {
  std::set<Index> by_age;
  std::map<std::string_view, std::set<std::pair<double, Index>>> by_attribute;  // Built when first asked for.
};

// Finds, among some partners, the oldest that fill exactly so many seats and all accept each other.
class Search {
 public:
  Search(const std::vector<Candidate>& all, std::vector<Index> partners, Time now, int64_t& steps)
      : all_(all), partners_(std::move(partners)), now_(now), steps_(steps), sums_(partners_.size() + 1) {
    sums_.back().set(0);
    for (size_t i = partners_.size(); i-- > 0;)
      sums_[i] = sums_[i + 1] | (sums_[i + 1] << ticket(partners_[i]).party_size);
  }

  bool fill(size_t from, int64_t seats, const Places& places) {
    if (seats == 0) {
      shared = places;
      return true;
    }
    for (size_t i = from; sums_[i][seats] && steps_-- > 0; ++i) {
      const Candidate& next = all_[partners_[i]];
      const int64_t left = seats - next.ticket->party_size;
      const auto accepts = [&](Index member) { return compatible(ticket(member), *next.ticket, now_); };
      if (left < 0 || !sums_[i + 1][left] || (places & next.places).none() || !std::ranges::all_of(chosen, accepts))
        continue;
      chosen.push_back(partners_[i]);
      if (fill(i + 1, left, places & next.places)) return true;
      chosen.pop_back();
    }
    return false;
  }

  std::vector<Index> chosen;
  Places shared;

 private:
  const Ticket& ticket(Index index) const { return *all_[index].ticket; }

  const std::vector<Candidate>& all_;
  std::vector<Index> partners_;
  Time now_;
  int64_t& steps_;
  std::vector<std::bitset<wire::kMaxSessionSize + 1>> sums_;  // What the partners from here on can add up to.
};

class Grouping {
 public:
  Grouping(const std::vector<Candidate>& all, const Places& open, Time now)
      : all_(all), open_(open), now_(now), waiting_(all.size(), true) {
    for (Index index = 0; index < all.size(); ++index) {
      std::set<Index>& by_age = lanes_[ticket(index).party_size].by_age;
      by_age.insert(by_age.end(), index);
      players_ += ticket(index).party_size;
    }
  }

  void run(const Formed& formed) {
    for (Index oldest = 0; oldest < all_.size() && open_.any(); ++oldest) {
      if (!waiting_[oldest]) continue;
      leave(oldest);  // Matched or not, so that it stands in nobody's way.
      match(oldest, formed);
    }
  }

 private:
  const Ticket& ticket(Index index) const { return *all_[index].ticket; }

  void leave(Index index) {
    waiting_[index] = false;
    players_ -= ticket(index).party_size;
    Lane& lane = lanes_[ticket(index).party_size];
    lane.by_age.erase(index);
    for (const auto& [name, value] : ticket(index).attributes) {
      if (const auto sorted = lane.by_attribute.find(name); sorted != lane.by_attribute.end())
        sorted->second.erase({value, index});
    }
  }

  void match(Index oldest, const Formed& formed) {
    const Ticket& anchor = ticket(oldest);
    const Places places = all_[oldest].places & open_;
    const int64_t smallest = now_ >= anchor.relaxes_at() ? anchor.smallest_match() : anchor.session_size;
    if (places.none() || players_ + anchor.party_size < smallest) return;

    std::vector<Index> partners = partners_of(anchor, places);
    int64_t steps = kSearchSteps;
    for (int64_t size = anchor.session_size; size >= smallest; --size) {
      std::erase_if(partners, [&](Index partner) { return ticket(partner).smallest_match() > size; });
      int64_t most = anchor.party_size;
      for (const Index partner : partners) most += ticket(partner).party_size;
      if (most < size) {
        size = most + 1;
        continue;
      }
      steps = std::max<int64_t>(steps, 0) + (2 * std::ssize(partners));  // Each size gets at least its plain try.
      Search search(all_, partners, now_, steps);
      if (!search.fill(0, size - anchor.party_size, places)) continue;
      std::vector<const Ticket*> group{&anchor};
      for (const Index partner : search.chosen) {
        group.push_back(&ticket(partner));
        leave(partner);
      }
      return formed(std::move(group), search.shared);
    }
  }

  // Of each party size that fits, some tickets that could play with the anchor. Oldest first.
  std::vector<Index> partners_of(const Ticket& anchor, const Places& places) {
    std::vector<Index> partners;
    const int64_t seats = anchor.session_size - anchor.party_size;
    for (auto& [party_size, lane] : lanes_) {
      if (party_size > seats) break;
      size_t wanted = static_cast<size_t>(2 * seats / party_size) + kSparePartners;
      size_t looks = wanted + kSpareLooks;
      const auto consider = [&](Index index) {
        if ((all_[index].places & places).any() && compatible(anchor, ticket(index), now_)) {
          partners.push_back(index);
          --wanted;
        }
        return wanted > 0 && --looks > 0;
      };
      if (anchor.rules.empty()) {
        std::ignore = std::ranges::all_of(lane.by_age, consider);
      } else {
        walk_outward(lane, anchor, consider);
      }
    }
    std::ranges::sort(partners);
    return partners;
  }

  // From the anchor's value to the edges of its first window, nearest first.
  template <typename Consider>
  void walk_outward(Lane& lane, const Ticket& anchor, const Consider& consider) {
    const Rule& rule = anchor.rules.front();
    const auto& sorted = sorted_by(lane, rule.attribute);
    const double window = anchor.window(rule, now_);
    auto above = sorted.lower_bound({rule.own_value, 0});
    auto below = std::make_reverse_iterator(above);
    for (;;) {
      const bool up = above != sorted.end() && above->first - rule.own_value <= window;
      const bool down = below != sorted.rend() && rule.own_value - below->first <= window;
      if (!up && !down) return;
      const bool go_up = up && (!down || above->first - rule.own_value <= rule.own_value - below->first);
      if (!consider(go_up ? (above++)->second : (below++)->second)) return;
    }
  }

  const std::set<std::pair<double, Index>>& sorted_by(Lane& lane, std::string_view attribute) const {
    const auto [sorted, is_new] = lane.by_attribute.try_emplace(attribute);
    if (!is_new) return sorted->second;
    for (const Index index : lane.by_age) {
      const wire::Attributes& attributes = ticket(index).attributes;
      if (const auto value = attributes.find(attribute); value != attributes.end())
        sorted->second.emplace(value->second, index);
    }
    return sorted->second;
  }

  const std::vector<Candidate>& all_;
  const Places& open_;
  Time now_;
  std::vector<bool> waiting_;
  int64_t players_ = 0;
  std::map<int64_t, Lane> lanes_;
};

}  // namespace

void form_groups(const std::vector<Candidate>& candidates, const Places& open, Time now, const Formed& formed) {
  Grouping(candidates, open, now).run(formed);
}

}  // namespace fleet::matchmaker
