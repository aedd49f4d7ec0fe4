#include "session/counters.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::session {

Counter Counters::Sources::value() const {
  return {game_count.value_or(tracked_count.value_or(0)), game_capacity.value_or(declared_capacity.value_or(0))};
}

void Counters::declare(const std::vector<config::Counter>& declared) {
  for (auto& [name, sources] : sources_) sources.declared_capacity.reset();
  for (const config::Counter& counter : declared) sources_[counter.name].declared_capacity = counter.capacity;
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
  if (!count && patch.diff && __builtin_add_overflow(sources.game_count.value_or(0), *patch.diff, &count.emplace())) {
    return Error{"countDiff would overflow the count"};
  }
  if (count) sources.game_count = std::max<int64_t>(*count, 0);
  if (patch.capacity) sources.game_capacity = patch.capacity;
  sources.patched = true;
  return {};
}

void Counters::track(std::string_view name, std::optional<int64_t> count) {
  sources_[std::string(name)].tracked_count = count;
}

void Counters::forget_game() {
  std::erase_if(sources_, [](const auto& entry) { return !entry.second.declared_capacity; });
  for (auto& [name, sources] : sources_) sources = {.declared_capacity = sources.declared_capacity};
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

bool Counters::is_counted_by_game(std::string_view name) const {
  const auto found = sources_.find(name);
  return found != sources_.end() && found->second.game_count;
}

}  // namespace fleet::session
