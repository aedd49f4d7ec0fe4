#include "service/matchmaker/teams.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace fleet::matchmaker {

namespace {

// Places parties, largest first. Single players fit wherever there is room, so they are left to the caller.
class Packing {
 public:
  Packing(const std::vector<int64_t>& sizes, int64_t teams, int64_t team_size, Work& work)
      : rooms(teams, team_size),
        sizes_(sizes),
        steps_(500 + std::ssize(sizes) - std::ranges::count(sizes, 1)),
        work_(work) {}

  bool place() {
    if (places.size() == sizes_.size() || sizes_[places.size()] == 1) return true;
    const int64_t size = sizes_[places.size()];
    for (auto room = rooms.begin(); room != rooms.end() && steps_ > 0; ++room) {
      if (*room < size || std::find(rooms.begin(), room, *room) != room) continue;  // A team like it has been tried.
      --steps_;
      work_.done += 2 + std::ssize(rooms);
      *room -= size;
      places.push_back(room - rooms.begin());
      if (place()) return true;
      places.pop_back();
      *room += size;
    }
    return false;
  }

  std::vector<int64_t> places;
  std::vector<int64_t> rooms;

 private:
  const std::vector<int64_t>& sizes_;
  int64_t steps_;
  Work& work_;
};

// Teams are of one size, so their sums stand for their means. Parties come largest first, and then strongest first.
class Balance {
 public:
  Balance(std::vector<Party> parties, int64_t teams, Work& work)
      : parties_(std::move(parties)), sums_(teams), work_(work) {
    std::vector<int64_t> sizes(parties_.size());
    std::ranges::transform(parties_, sizes.begin(), &Party::size);
    team_size_ = std::reduce(sizes.begin(), sizes.end()) / teams;
    work.done += std::ssize(parties_) * teams;
    Packing packing(sizes, teams, team_size_, work);
    if (deal(packing.rooms)) return;
    packing.place();
    places_ = packing.places;
    std::ranges::fill(sums_, 0);
    for (size_t party = 0; party < places_.size(); ++party) sums_[places_[party]] += weight(party);
    deal(packing.rooms);
  }

  std::vector<int64_t> search() {
    constexpr size_t kMostToTryEveryWay = 16;
    for (int64_t looks = 200'000; looks > 0 && swap_for_the_better(looks);) continue;
    best_ = places_;
    least_spread_ = spread();
    if (parties_.size() <= kMostToTryEveryWay) {
      std::vector<int64_t> rooms(sums_.size(), team_size_);
      std::ranges::fill(sums_, 0);
      try_every_way(0, rooms);
    }
    return best_;
  }

 private:
  double weight(size_t party) const { return static_cast<double>(parties_[party].size) * parties_[party].strength; }
  double spread() const { return std::ranges::max(sums_) - std::ranges::min(sums_); }

  // Each party that is left goes to the emptiest team, and of those the weakest. That mixes the sizes, as swaps need.
  bool deal(std::vector<int64_t> rooms) {
    while (places_.size() < parties_.size()) {
      size_t best = 0;
      for (size_t team = 1; team < rooms.size(); ++team) {
        if (std::pair(-rooms[team], sums_[team]) < std::pair(-rooms[best], sums_[best])) best = team;
      }
      rooms[best] -= parties_[places_.size()].size;
      if (rooms[best] < 0) return false;
      sums_[best] += weight(places_.size());
      places_.push_back(static_cast<int64_t>(best));
    }
    return true;
  }

  bool swap_for_the_better(int64_t& looks) {
    bool has_swapped = false;
    for (size_t one = 0; one < parties_.size() && looks > 0; ++one) {
      for (size_t other = one + 1; other < parties_.size() && parties_[other].size == parties_[one].size;
           ++other, --looks) {
        ++work_.done;
        const double gap = sums_[places_[one]] - sums_[places_[other]];
        const double moved = weight(one) - weight(other);
        if (std::abs(gap - (2 * moved)) < std::abs(gap)) {
          sums_[places_[one]] -= moved;
          sums_[places_[other]] += moved;
          std::swap(places_[one], places_[other]);
          has_swapped = true;
        }
      }
    }
    return has_swapped;
  }

  void try_every_way(size_t party, std::vector<int64_t>& rooms) {
    if (party == parties_.size()) {
      if (spread() < least_spread_) std::tie(best_, least_spread_) = std::pair(places_, spread());
      return;
    }
    for (size_t team = 0; team < rooms.size() && least_spread_ > 0 && steps_-- > 0; ++team) {
      ++work_.done;
      if (rooms[team] < parties_[party].size) continue;
      const double before = std::exchange(sums_[team], sums_[team] + weight(party));
      rooms[team] -= parties_[party].size;
      places_[party] = static_cast<int64_t>(team);
      try_every_way(party + 1, rooms);
      rooms[team] += parties_[party].size;
      sums_[team] = before;
      if (rooms[team] == team_size_) break;  // All empty teams are alike.
    }
  }

  std::vector<Party> parties_;
  std::vector<double> sums_;
  Work& work_;
  int64_t team_size_ = 0;
  std::vector<int64_t> places_;
  std::vector<int64_t> best_;
  double least_spread_ = 0;
  int64_t steps_ = 100'000;
};

}  // namespace

bool fit_in_teams(std::vector<int64_t> sizes, int64_t teams, int64_t team_size, Work& work) {
  work.done += 10 + std::ssize(sizes);
  std::erase(sizes, 1);
  std::ranges::sort(sizes, std::greater());
  return Packing(sizes, teams, team_size, work).place();
}

std::vector<int64_t> make_teams(const std::vector<Party>& parties, int64_t teams, Work& work) {
  std::vector<size_t> order(parties.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t one) { return std::pair(parties[one].size, parties[one].strength); });
  std::vector<Party> sorted(parties.size());
  std::ranges::transform(order, sorted.begin(), [&](size_t one) { return parties[one]; });
  const std::vector<int64_t> places = Balance(std::move(sorted), teams, work).search();
  std::vector<int64_t> of_party(parties.size());
  for (size_t rank = 0; rank < order.size(); ++rank) of_party[order[rank]] = places[rank];
  return of_party;
}

}  // namespace fleet::matchmaker
