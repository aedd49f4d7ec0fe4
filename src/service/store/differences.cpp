#include "service/store/differences.h"

#include <algorithm>
#include <utility>

namespace fleet::store {

void Differences::begin(Records replaced) {
  replaced_ = std::move(replaced);
  next_part_ = 0;
  found_.reserve(found_.size() + current_.usage().records + replaced_.usage().records);
}

bool Differences::compare_more() {
  if (next_part_ == Records::kParts) return false;
  const size_t part = next_part_++;
  for (const Row::Held& row : current_.part(part)) {
    const Row::Held earlier = replaced_.take(row->key());
    if (!earlier || earlier->revision() != row->revision()) add(row->revision(), row);
  }
  for (const Row::Held& gone : replaced_.part(part)) add(INT64_MAX, replaced_.take(gone->key()));
  return true;
}

Row::Held Differences::take_next() {
  if (found_.empty()) {
    found_ = std::vector<Found>();  // Gives the room back.
    return {};
  }
  std::ranges::pop_heap(found_, is_later);
  Row::Held row = std::move(found_.back().row);
  found_.pop_back();
  return row;
}

bool Differences::is_later(const Found& one, const Found& other) {
  return one.order != other.order ? one.order > other.order : one.row->key() > other.row->key();
}

void Differences::add(int64_t order, Row::Held row) {
  found_.push_back({order, std::move(row)});
  std::ranges::push_heap(found_, is_later);
}

}  // namespace fleet::store
