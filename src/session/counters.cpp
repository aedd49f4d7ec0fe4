#include "session/counters.h"

#include <algorithm>

#include "base/text.h"
#include "session/refusals.h"

namespace fleet::session {

Counter Counters::Sources::value() const {
  return {game_count.value_or(tracked_count.value_or(first_count())),
          game_capacity.value_or(declared ? declared->capacity : 0)};
}

void Counters::Sources::set(Counter next, bool with_count, bool with_capacity) {
  if (with_count || next.count != value().count) game_count = next.count;
  if (with_capacity) game_capacity = next.capacity;
  patched = true;
}

void Counters::declare(const std::vector<config::Counter>& declared) {
  for (auto& [name, sources] : sources_) sources.declared.reset();
  for (const config::Counter& counter : declared) sources_[counter.name].declared = counter;
  std::erase_if(sources_, [](const auto& entry) { return !entry.second.exists() && !entry.second.tracked_count; });
}

Result<> Counters::patch(const std::string& name, const CounterPatch& patch) {
  if (!config::is_counter_name(name)) return Error{cat("a counter's name ", config::kCounterNameRule)};
  if (patch.capacity.value_or(0) < 0) return Error{"capacity must not be negative"};
  if (!find(name) && all().size() >= config::kMaxCounters) {
    return Error{cat("a server may have at most ", config::kMaxCounters, " counters")};
  }
  Sources& sources = sources_[name];
  std::optional<int64_t> count = patch.count;
  // A difference applies to the game's own count, so adding 1 for a match that the agent also tracks reads 1.
  const int64_t own = sources.game_count.value_or(sources.first_count());
  if (!count && patch.diff && __builtin_add_overflow(own, *patch.diff, &count.emplace())) {
    return Error{"countDiff would overflow the count"};
  }
  if (count) sources.game_count = std::max<int64_t>(*count, 0);
  if (patch.capacity) sources.game_capacity = patch.capacity;
  sources.patched = true;
  return {};
}

Result<> Counters::update(const std::string& name, const CounterPatch& patch) {
  const int64_t diff = patch.diff.value_or(0);
  if (!patch.count && !patch.capacity && diff == 0) {
    return refused("invalid argument. An update needs a count, a capacity or a countDiff other than 0");
  }
  const auto before = find(name);
  if (!before) return refused("counter not found: ", name);
  const int64_t capacity = patch.capacity.value_or(before->capacity);
  if (capacity < 0) return refused("out of range. A capacity cannot be ", capacity);
  const int64_t count = patch.count.value_or(std::min(before->count, capacity));
  if (count < 0 || count > capacity || diff < -count || diff > capacity - count) {
    return refused("out of range. The count of ", name, " must stay from 0 to ", capacity);
  }
  sources_[name].set({count + diff, capacity}, patch.count || diff != 0, patch.capacity.has_value());
  return {};
}

void Counters::apply(const wire::ByName<wire::CounterAction>& actions) {
  for (const auto& [name, action] : actions) {
    const auto before = find(name);
    if (!before) continue;
    const int64_t capacity = action.capacity.value_or(before->capacity);
    const int64_t count = std::min(before->count, capacity);
    sources_[name].set({count + std::clamp(action.change, -count, capacity - count), capacity}, false,
                       action.capacity.has_value());
  }
}

void Counters::track(std::string_view name, std::optional<int64_t> count) {
  sources_[std::string(name)].tracked_count = count;
}

void Counters::forget_game() {
  std::erase_if(sources_, [](const auto& entry) { return !entry.second.declared; });
  for (auto& [name, sources] : sources_) sources = {.declared = sources.declared};
}

std::optional<Counter> Counters::find(std::string_view name) const {
  const auto found = sources_.find(name);
  if (found == sources_.end() || !found->second.exists()) return std::nullopt;
  return found->second.value();
}

wire::ByName<Counter> Counters::all() const {
  wire::ByName<Counter> values;
  for (const auto& [name, sources] : sources_) {
    if (sources.exists()) values.emplace_hint(values.end(), name, sources.value());
  }
  return values;
}

std::optional<int64_t> Counters::chosen_capacity(std::string_view name) const {
  const auto found = sources_.find(name);
  if (found == sources_.end()) return std::nullopt;
  const Sources& sources = found->second;
  const bool is_declared = sources.declared && !sources.declared->is_assumed;
  return is_declared ? sources.value().capacity : sources.game_capacity;
}

bool Counters::is_counted_by_game(std::string_view name) const {
  const auto found = sources_.find(name);
  return found != sources_.end() && found->second.game_count;
}

}  // namespace fleet::session
