#include "config/config.h"

#include <algorithm>

namespace fleet::config {

bool is_counter_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; };
  return !name.empty() && name.size() <= 50 && std::ranges::all_of(name, allowed);
}

std::vector<Counter> Config::effective_counters() const {
  std::vector<Counter> all = counters;
  if (std::ranges::find(all, kPlayers, &Counter::name) == all.end()) {
    all.insert(all.begin(), {std::string(kPlayers), max_players});
  }
  return all;
}

}  // namespace fleet::config
