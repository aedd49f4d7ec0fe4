#pragma once

// Maps from a key to a count.

#include <cstdint>

namespace fleet {

// A count of 0 has no entry.
template <typename Counts>
void add_to_count(Counts& counts, const typename Counts::key_type& key, int64_t amount) {
  const auto entry = counts.try_emplace(key).first;
  entry->second += amount;
  if (entry->second == 0) counts.erase(entry);
}

}  // namespace fleet
