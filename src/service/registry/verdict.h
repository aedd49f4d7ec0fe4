#pragma once

#include "wire/matches.h"

namespace fleet::service {

// The gravest first, and a cause before its effects.
enum class MatchTrouble : uint8_t { out_of_memory, starved, thread_full, dropped_packets, leak };
inline constexpr std::array<std::string_view, 5> kMatchTroubles = {"out_of_memory", "starved", "thread_full",
                                                                   "dropped_packets", "leak"};

// Whether a match's server was the trouble.
struct Verdict {
  // Something must be wrong for this long without a break, or for the next two in all, before players blame it.
  static constexpr Millis kLeastSpell = 3s;
  static constexpr Millis kLeastTotal = 10s;
  static constexpr int64_t kLeastTotalPercent = 10;

  static Verdict on(const wire::MatchReport& ended);

  std::optional<MatchTrouble> trouble;
  std::string words;  // Empty if nothing is known.
};

}  // namespace fleet::service
