#include "session/usage_recorder.h"

#include <algorithm>

namespace fleet::session {

namespace {

using std::chrono::round;

int64_t percent_of(UsageSpan::Micros part, Millis whole) { return ((part * 100) + (whole / 2)) / whole; }
int64_t in_megabytes(int64_t bytes) { return (bytes + (1 << 19)) >> 20; }

// A game that fills its caches levels off. One that leaks grows by much, and in every quarter of its match.
int64_t leak_in(const std::vector<int64_t>& memory_mb) {
  constexpr size_t kQuarters = 4;
  if (memory_mb.size() <= kQuarters) return 0;
  const int64_t growth = memory_mb.back() - memory_mb.front();
  if (growth < std::max(UsageRecorder::kLeastLeakMb, memory_mb.front() / 2)) return 0;
  const auto after = [&](size_t quarters) { return memory_mb[(memory_mb.size() - 1) * quarters / kQuarters]; };
  for (size_t quarter = 0; quarter < kQuarters; ++quarter) {
    if (after(quarter + 1) - after(quarter) < growth / 10) return 0;
  }
  return growth;
}

}  // namespace

void UsageRecorder::Sample::add(const Sample& later) {
  const UsageSpan& more = later.span;
  span.to = more.to;
  length += later.length;
  player_time += later.player_time;
  if (more.load) {
    const UsageSpan::Load before = span.load.value_or(UsageSpan::Load());
    span.load = {before.cpu + more.load->cpu, std::max(before.memory_bytes, more.load->memory_bytes)};
  }
  if (more.thread) {
    const UsageSpan::BusiestThread before = span.thread.value_or(UsageSpan::BusiestThread());
    span.thread = {before.ran + more.thread->ran, before.waited + more.thread->waited};
  }
  if (more.dropped_packets) span.dropped_packets = span.dropped_packets.value_or(0) + *more.dropped_packets;
  span.players = std::max(span.players, more.players);
}

void UsageRecorder::Stretches::add(Time from, Millis wrong_for) {
  from_ = wrong_for > 0ms ? std::min(from_, from) : kNever;
  length_ = wrong_for > 0ms ? length_ + wrong_for : 0ms;
  spell_.total += wrong_for;
  if (length_ <= spell_.longest) return;
  spell_.longest = length_;
  spell_.longest_from = from_;
}

// A thread that is full as the match begins, and then comes to rest, was loading its map, and nobody played yet. One
// slack reading is no rest: the hypervisor may have taken the core, or the game may be dying.
void UsageRecorder::excuse_loading(const UsageSpan& span, bool is_full) {
  constexpr Millis kTimeToBeginLoading = 2s;
  resting_since_ = is_full ? kNever : std::min(resting_since_, span.from);
  if (is_full || span.from < started_at_ + kTimeToBeginLoading) return;
  const bool was_full = thread_full_.spell().total > 0ms;
  const bool has_rested = resting_since_ < span.from && span.to - resting_since_ >= kRestAfterLoading;
  if (was_full && !has_rested) return;
  may_be_loading_ = false;
  if (was_full && resting_since_ <= started_at_ + kLongestLoading) thread_full_ = dropping_ = {};
}

void UsageRecorder::judge(const UsageSpan& span) {
  const UsageSpan::BusiestThread thread = span.thread.value_or(UsageSpan::BusiestThread());
  const bool is_starved = percent_of(thread.waited, span.length()) >= kStarvedPercent;
  const bool is_full = percent_of(thread.ran + thread.waited, span.length()) >= kFullPercent;
  if (may_be_loading_) excuse_loading(span, is_full);
  starved_.add(span.from, is_starved ? span.length() : 0ms);
  thread_full_.add(span.from, is_full && !is_starved ? span.length() : 0ms);
  // All the drops of a long span may have been one burst.
  dropping_.add(span.from, span.dropped_packets > 0 ? std::min<Millis>(span.length(), 1s) : 0ms);
}

void UsageRecorder::make_room() {
  for (size_t pair = 0; pair < samples_.size() / 2; ++pair) {
    samples_[pair] = samples_[2 * pair];
    samples_[pair].add(samples_[(2 * pair) + 1]);
  }
  samples_.resize(samples_.size() / 2);
  sample_length_ = whole_.length / std::ssize(samples_) * 9 / 10;
}

void UsageRecorder::add(const UsageSpan& span) {
  if (span.from < started_at_ || span.length() <= 0ms) return;
  judge(span);
  const Sample sample{span, span.length(), span.length() * span.players.value_or(0)};
  if (samples_.empty() || samples_.back().length >= sample_length_) {
    if (samples_.size() == wire::UsageSamples::kMost) make_room();
    samples_.emplace_back();
  }
  samples_.back().add(sample);
  whole_.add(sample);
}

wire::UsageSamples UsageRecorder::columns() const {
  wire::UsageSamples all;
  const UsageSpan& seen = whole_.span;
  for (const auto& [span, length, player_time] : samples_) {
    const UsageSpan::Load load = span.load.value_or(UsageSpan::Load());
    const UsageSpan::BusiestThread thread = span.thread.value_or(UsageSpan::BusiestThread());
    all.seconds.push_back(round<Seconds>(span.to - started_at_).count());
    if (seen.load) all.cpu_percent.push_back(percent_of(load.cpu, length));
    if (seen.load) all.memory_mb.push_back(in_megabytes(load.memory_bytes));
    if (seen.thread) all.thread_percent.push_back(std::min<int64_t>(percent_of(thread.ran, length), 100));
    if (seen.thread) all.wait_percent.push_back(std::min<int64_t>(percent_of(thread.waited, length), 100));
    if (seen.dropped_packets) all.dropped_packets.push_back(span.dropped_packets.value_or(0));
    if (seen.players) all.players.push_back(span.players.value_or(0));
  }
  return all;
}

std::optional<wire::MatchUsage> UsageRecorder::summary() const {
  if (samples_.empty()) return std::nullopt;
  const UsageSpan& all = whole_.span;
  wire::MatchUsage usage{.measured = whole_.length,
                         .dropped_packets = all.dropped_packets,
                         .starved = starved_.spell(),
                         .thread_full = thread_full_.spell(),
                         .dropping = dropping_.spell(),
                         .samples = columns()};
  if (all.load) usage.cpu = round<Millis>(all.load->cpu);
  if (all.load) usage.peak_memory_mb = in_megabytes(all.load->memory_bytes);
  if (all.thread) usage.waited = std::min(round<Millis>(all.thread->waited), whole_.length);
  if (all.players) usage.player_time = whole_.player_time;
  usage.leaked_mb = leak_in(usage.samples.memory_mb);
  return usage;
}

}  // namespace fleet::session
