#include "wire/selector.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::wire {
namespace {

constexpr std::string_view kSeats = "players";

// No counter's name has a colon.
std::string claim_on_list(const std::string& name) { return "list:" + name; }

int64_t amount_of(const Claims& claims, std::string_view name) {
  const auto found = claims.find(name);
  return found == claims.end() ? 0 : found->second;
}

bool passes(const LabelFilter& filter, const Meta& labels) {
  const auto found = labels.find(filter.key);
  const bool exists = found != labels.end();
  const bool is_listed = exists && std::ranges::binary_search(filter.values, found->second);
  switch (filter.op) {
    case LabelFilter::Op::in: return is_listed;
    case LabelFilter::Op::not_in: return !is_listed;
    case LabelFilter::Op::exists: return exists;
    default: return !exists;
  }
}

}  // namespace

std::optional<int64_t> counter_room(const Status& status, const std::string& name, const Claims& coming) {
  const auto found = status.counters.find(name);
  if (found == status.counters.end()) return std::nullopt;
  const int64_t listed = name == kSeats ? amount_of(coming, claim_on_list(name)) : 0;
  return std::max<int64_t>(found->second.free - std::max(amount_of(coming, name), listed), 0);
}

std::optional<int64_t> list_room(const Status& status, const std::string& name, const Claims& coming) {
  const auto found = status.lists.find(name);
  if (found == status.lists.end()) return std::nullopt;
  const int64_t room = std::max<int64_t>(found->second.room() - amount_of(coming, claim_on_list(name)), 0);
  // A place among the players may be held for someone who has yet to arrive.
  return name == kSeats ? std::min(room, counter_room(status, name, coming).value_or(room)) : room;
}

bool Selector::admits(const Status& status, const Claims& coming) const {
  const auto counter_passes = [&](const CounterFilter& filter) {
    const auto room = counter_room(status, filter.name, coming);
    if (!room || !filter.available.holds(*room)) return false;
    const CounterStatus& counter = status.counters.at(filter.name);
    return filter.count.holds(counter.count + std::min(amount_of(coming, filter.name), INT64_MAX - counter.count));
  };
  const auto list_passes = [&](const ListFilter& filter) {
    const auto room = list_room(status, filter.name, coming);
    return room && filter.available.holds(*room) &&
           (filter.contains.empty() || status.lists.at(filter.name).contains(filter.contains));
  };
  return std::ranges::all_of(labels, [&](const LabelFilter& filter) { return passes(filter, status.meta); }) &&
         std::ranges::all_of(counters, counter_passes) && std::ranges::all_of(lists, list_passes);
}

Claims Actions::claims() const {
  constexpr int64_t kLargest = INT32_MAX;  // So that no sum of them overflows.
  Claims taken;
  for (const auto& [name, action] : counters) {
    if (action.change > 0) taken[name] = std::min(action.change, kLargest);
  }
  for (const auto& [name, action] : lists) {
    if (!action.add.empty()) taken[claim_on_list(name)] = std::ssize(action.add);
  }
  return taken;
}

}  // namespace fleet::wire
