#include "service/store/record_diff.h"

#include <algorithm>
#include <utility>

namespace fleet::store {

void RecordDiff::begin(Records replaced) {
  replaced_ = std::move(replaced);
  next_part_ = 0;
}

bool RecordDiff::compare_more() {
  if (next_part_ == Records::kParts) return false;
  const size_t part = next_part_++;
  Run run;
  for (Row::Held& row : current_.part(part)) {
    const int64_t revision = row->revision();
    const Row::Held earlier = replaced_.take(row->key());
    if (!earlier || earlier->revision() != revision) run.push_back({revision, std::move(row)});
  }
  for (const Row::Held& gone : replaced_.part(part)) run.push_back({INT64_MAX, replaced_.take(gone->key())});
  std::ranges::sort(run, is_later);
  add(std::move(run));
  return true;
}

Row::Held RecordDiff::take_next() {
  if (runs_.empty()) return {};
  std::ranges::pop_heap(runs_, begins_later);
  Run run = std::move(runs_.back());
  runs_.pop_back();
  Row::Held row = std::move(run.back().row);
  run.pop_back();
  add(std::move(run));
  return row;
}

bool RecordDiff::is_later(const Found& one, const Found& other) {
  return one.order != other.order ? one.order > other.order : one.row->key() > other.row->key();
}

void RecordDiff::add(Run run) {
  if (run.empty()) return;
  runs_.push_back(std::move(run));
  std::ranges::push_heap(runs_, begins_later);
}

}  // namespace fleet::store
