#include "config/config.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::config {

bool is_counter_name(std::string_view name) { return is_word(name, "_.-", 1, 50); }

bool Recycle::reaches(std::string_view path) const {
  const auto holds = [](std::string_view folder, std::string_view inner) {
    return inner.starts_with(folder) && (inner.size() == folder.size() || inner[folder.size()] == '/');
  };
  const auto overlaps = [&](std::string_view wiped) { return holds(wiped, path) || holds(path, wiped); };
  return policy == Policy::reinstall || (policy == Policy::reset_paths && std::ranges::any_of(paths, overlaps));
}

void Config::set_capacity(const std::string& counter, int64_t capacity) {
  const auto declared = std::ranges::find(counters, counter, &Counter::name);
  if (declared == counters.end()) return counters.push_back({counter, capacity});
  declared->capacity = capacity;
  declared->count = std::min(declared->count, capacity);
}

std::vector<Counter> Config::effective_counters() const {
  std::vector<Counter> all = counters;
  if (std::ranges::find(all, kPlayers, &Counter::name) == all.end()) {
    all.insert(all.begin(), {.name = std::string(kPlayers), .capacity = max_players, .is_assumed = true});
  }
  for (Counter& counter : all) {
    if (counter.name == kSessions && is_led_by_host()) counter.capacity = std::min<int64_t>(counter.capacity, 1);
  }
  return all;
}

}  // namespace fleet::config
