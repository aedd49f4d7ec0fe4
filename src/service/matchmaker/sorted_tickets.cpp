#include "service/matchmaker/sorted_tickets.h"

#include <algorithm>
#include <utility>

namespace fleet::matchmaker {

SortedTickets::SortedTickets(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::ranges::sort(entries_);
  entries_.emplace(entries_.begin());
  entries_.emplace_back();
  for (Index place = 0; place < entries_.size(); ++place) {
    up_.push_back(place + 1);
    down_.push_back(place - 1);
  }
}

size_t SortedTickets::first_from(double value) const {
  return std::ranges::lower_bound(entries_.begin() + 1, entries_.end() - 1, value, {}, &Entry::value) -
         entries_.begin();
}

size_t SortedTickets::skip(std::vector<Index>& links, size_t from, const std::vector<bool>& waiting) const {
  size_t found = from;
  while (!is_end(found) && !waiting[entries_[found].ticket]) found = links[found];
  while (from != found) from = std::exchange(links[from], static_cast<Index>(found));
  return found;
}

}  // namespace fleet::matchmaker
