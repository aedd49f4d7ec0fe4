#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// Waiting tickets in the order of some value. Nobody is taken out: a walk steps over those who have left, and
// remembers how far it stepped.
class SortedTickets {
 public:
  using Index = uint32_t;
  struct Entry {
    double value;
    Index ticket;

    auto operator<=>(const Entry&) const = default;
  };

  explicit SortedTickets(std::vector<Entry> entries) : entries_(std::move(entries)) {
    std::ranges::sort(entries_);
    entries_.emplace(entries_.begin());
    entries_.emplace_back();
    for (Index place = 0; place < entries_.size(); ++place) {
      up_.push_back(place + 1);
      down_.push_back(place - 1);
    }
  }

  // From the window's centre to its edges, nearest first, for as long as `visit` says.
  template <typename Visit>
  void walk(const Window& window, const std::vector<bool>& waiting, const Visit& visit) {
    const auto first =
        std::ranges::lower_bound(entries_.begin() + 1, entries_.end() - 1, window.centre, {}, &Entry::value);
    const size_t middle = first - entries_.begin();
    size_t above = skip(up_, middle, waiting);
    size_t below = skip(down_, middle - 1, waiting);
    for (;;) {
      const bool up = !is_end(above) && window.contains(entries_[above].value);
      const bool down = !is_end(below) && window.contains(entries_[below].value);
      if (!up && !down) return;
      const bool go_up =
          up && (!down || entries_[above].value - window.centre <= window.centre - entries_[below].value);
      size_t& place = go_up ? above : below;
      if (!visit(entries_[place].ticket)) return;
      place = go_up ? skip(up_, place + 1, waiting) : skip(down_, place - 1, waiting);
    }
  }

 private:
  bool is_end(size_t place) const { return place == 0 || place == entries_.size() - 1; }

  size_t skip(std::vector<Index>& links, size_t from, const std::vector<bool>& waiting) const {
    size_t found = from;
    while (!is_end(found) && !waiting[entries_[found].ticket]) found = links[found];
    while (from != found) from = std::exchange(links[from], static_cast<Index>(found));
    return found;
  }

  std::vector<Entry> entries_;  // With a blank at each end.
  std::vector<Index> up_;       // Where to look next, from one who has left.
  std::vector<Index> down_;
};

}  // namespace fleet::matchmaker
