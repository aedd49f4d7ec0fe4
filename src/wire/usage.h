#pragma once

#include "base/codec.h"
#include "base/field.h"

// What a server has used during one match, as its agent measured it. What the agent could not see is absent.
namespace fleet::wire {

// How long one thing was wrong.
struct Spell {
  Millis total{};
  Millis longest{};  // Without a break.
  Time longest_from;

  static void fields(auto& self, auto& field) {
    field("total_ms", self.total)("longest_ms", self.longest)("longest_from", self.longest_from);
  }
};

// Columns of equal length, but for those that are empty.
struct UsageSamples {
  static constexpr size_t kMost = 120;

  std::vector<int64_t> seconds;  // From the match's start to the sample's end.
  std::vector<int64_t> cpu_percent;
  std::vector<int64_t> thread_percent;
  std::vector<int64_t> wait_percent;
  std::vector<int64_t> memory_mb;
  std::vector<int64_t> dropped_packets;
  std::vector<int64_t> players;

  static void fields(auto& self, auto& field) {
    field("seconds", self.seconds)("cpu_percent", self.cpu_percent)("thread_percent", self.thread_percent);
    field("wait_percent", self.wait_percent)("memory_mb", self.memory_mb)("dropped_packets", self.dropped_packets);
    field("players", self.players);
  }
};

struct MatchUsage {
  Millis measured{};
  std::optional<Millis> cpu;
  std::optional<Millis> waited;  // By the busiest thread, for a core.
  std::optional<int64_t> peak_memory_mb;
  std::optional<int64_t> dropped_packets;
  std::optional<Millis> player_time;
  Spell starved;
  Spell thread_full;
  Spell dropping;
  int64_t leaked_mb = 0;   // If its memory grew throughout.
  bool is_shared = false;  // The server had other matches too, and the figures are of them all.
  UsageSamples samples;

  static void fields(auto& self, auto& field) {
    field("measured_ms", self.measured)("cpu_ms", self.cpu)("waited_ms", self.waited);
    field("peak_memory_mb", self.peak_memory_mb)("dropped_packets", self.dropped_packets);
    field("player_ms", self.player_time)("starved", self.starved)("thread_full", self.thread_full);
    field("dropping", self.dropping)("leaked_mb", self.leaked_mb)("shared", self.is_shared)("samples", self.samples);
  }
};

MatchUsage read_match_usage(const Field& field);

}  // namespace fleet::wire
