#pragma once

// What the history says of a match beyond its result.

#include <cmath>

#include "service/answer.h"
#include "wire/matches.h"

namespace fleet::service {

struct UsageAnswer {
  static constexpr std::string_view kSchemaName = "MatchUsage";

  static UsageAnswer of(const wire::MatchUsage& usage) {
    const auto in_seconds = [](Millis time) { return std::chrono::duration<double>(time).count(); };
    UsageAnswer answer{.seconds = in_seconds(usage.measured),
                       .peak_memory_mb = usage.peak_memory_mb,
                       .dropped_packets = usage.dropped_packets,
                       .is_shared = usage.is_shared};
    if (usage.cpu) answer.cpu_seconds = in_seconds(*usage.cpu);
    if (usage.waited) answer.wait_percent = std::round(1000 * in_seconds(*usage.waited) / answer.seconds) / 10;
    if (usage.player_time) answer.player_seconds = in_seconds(*usage.player_time);
    return answer;
  }

  double seconds = 0;
  std::optional<double> cpu_seconds;
  std::optional<int64_t> peak_memory_mb;
  std::optional<double> wait_percent;
  std::optional<int64_t> dropped_packets;
  std::optional<double> player_seconds;
  bool is_shared = false;

  static void fields(auto& self, auto& field) {
    field(about("seconds", "For which it was measured. What the agent could not see is null."), self.seconds);
    field("cpuSeconds", self.cpu_seconds)("peakMemoryMb", self.peak_memory_mb);
    field(about("waitPercent", "Of the time, in which its busiest thread waited for a core"), self.wait_percent);
    field("droppedPackets", self.dropped_packets)("playerSeconds", self.player_seconds);
    field(about("shared", "The server had other matches too, and the figures are of them all"), self.is_shared);
  }
};

// The history keeps this and the next beside their match's events.
struct SamplesAnswer {
  static constexpr std::string_view kSchemaName = "MatchSamples";

  wire::UsageSamples all;

  static void fields(auto& self, auto& field) {
    field(about("seconds", "From the match's start to each sample's end"), self.all.seconds);
    field.or_null(about("cpuPercent", "Of one core"), self.all.cpu_percent);
    field.or_null(about("threadPercent", "Of the time, in which its busiest thread ran"), self.all.thread_percent);
    field.or_null(about("waitPercent", "And in which that waited for a core"), self.all.wait_percent);
    field.or_null("memoryMb", self.all.memory_mb).or_null("droppedPackets", self.all.dropped_packets);
    field.or_null("players", self.all.players);
  }
};

struct KeptAnswer {
  static constexpr std::string_view kSchemaName = "KeptFile";

  wire::MatchFile file;

  static void fields(auto& self, auto& field) {
    field("id", self.file.id)("size", self.file.size)("uploaded", self.file.is_uploaded);
    field.or_null(about("problem", "Why it could not be kept"), self.file.problem);
  }
};

struct VisitAnswer {
  std::string player;
  Time joined_at;
  std::optional<Time> left_at;

  static void fields(auto& self, auto& field) {
    field("playerId", self.player)("joinedAt", self.joined_at);
    field(about("leftAt", "Null if they stayed to the end"), self.left_at);
  }
};

}  // namespace fleet::service
