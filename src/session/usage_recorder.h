#pragma once

#include "wire/usage.h"

namespace fleet::session {

// What the game has used between two readings.
struct UsageSpan {
  using Micros = std::chrono::microseconds;

  struct Load {
    Micros cpu{};
    int64_t memory_bytes = 0;  // At the later reading.
  };
  struct BusiestThread {
    Micros ran{};
    Micros waited{};  // For a core.
  };

  Time from;
  Time to;
  std::optional<Load> load;
  std::optional<BusiestThread> thread;
  std::optional<int64_t> dropped_packets;
  std::optional<int64_t> players;

  Millis length() const { return to - from; }
};

// Adds up the spans of one match, in the same small space however long it lasts.
class UsageRecorder {
 public:
  static constexpr int64_t kStarvedPercent = 20;
  static constexpr int64_t kFullPercent = 90;  // Of the time, running or waiting to.
  static constexpr Millis kLongestLoading = 60s;
  static constexpr Millis kRestAfterLoading = 3s;
  static constexpr int64_t kLeastLeakMb = 256;

  explicit UsageRecorder(Time started_at = {}) : started_at_(started_at) {}

  void add(const UsageSpan& span);
  std::optional<wire::MatchUsage> summary() const;  // Nothing before the first span.

 private:
  // A span, or several together.
  struct Sample {
    UsageSpan span;
    Millis length{};
    Millis player_time{};

    void add(const Sample& later);
  };

  class Stretches {
   public:
    void add(Time from, Millis wrong_for);  // Of a span that begins then.
    const wire::Spell& spell() const { return spell_; }

   private:
    wire::Spell spell_;
    Time from_ = kNever;  // Of the one that goes on.
    Millis length_{};
  };

  void excuse_loading(const UsageSpan& span, bool is_full);
  void judge(const UsageSpan& span);
  void make_room();
  wire::UsageSamples columns() const;

  Time started_at_;
  Sample whole_;
  std::vector<Sample> samples_;
  Millis sample_length_ = 900ms;  // The least, so that one reading a second makes one sample.
  Stretches starved_;
  Stretches thread_full_;
  Stretches dropping_;
  bool may_be_loading_ = true;
  Time resting_since_ = kNever;
};

}  // namespace fleet::session
