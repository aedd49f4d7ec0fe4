#include "discovery/log_feed.h"

#include <algorithm>
#include "base/field.h"
#include "base/text.h"

namespace fleet::discovery {

void LogFeed::add(std::string_view line, Time at, std::optional<Level> level) {
  if (lines_.size() < most_lines_) lines_.emplace_back();
  Line& slot = lines_[added_++ % most_lines_];
  slot.at = at;
  slot.level = level;
  slot.text.assign(line);
  if (at < lease_ends_at_) send_soon(kBatchGap);
}

std::optional<Time> LogFeed::last_line_at() const {
  return lines_.empty() ? std::nullopt : std::optional(lines_[(added_ - 1) % most_lines_].at);
}

std::vector<std::string> LogFeed::last_lines(size_t count, size_t most_bytes) const {
  std::vector<std::string> lines;
  size_t bytes = 0;
  for (uint64_t next = added_; next > oldest() && lines.size() < count; --next) {
    std::string line = printable(lines_[(next - 1) % most_lines_].text, Colours::remove, kMaxLineCharacters);
    bytes += Json(line).dump().size() + 1;
    if (bytes > most_bytes) break;
    lines.push_back(std::move(line));
  }
  std::ranges::reverse(lines);
  return lines;
}

void LogFeed::visit_last(size_t count, const std::function<void(std::string_view, Time)>& visit) const {
  for (uint64_t next = added_ - std::min(count, lines_.size()); next < added_; ++next) {
    visit(lines_[next % most_lines_].text, lines_[next % most_lines_].at);
  }
}

void LogFeed::watch(const std::string& replay_id) {
  const Time now = scheduler_.now();
  const bool starts = now >= std::exchange(lease_ends_at_, now + wire::kWatchLease);
  if (starts) next_live_ = added_;
  if ((starts || !replay_id.empty()) && replays_.size() < kMaxQueuedReplays) replays_.push_back({replay_id, oldest()});
  send_soon(0ms);
}

void LogFeed::end_lease() {
  lease_ends_at_ = {};
  replays_.clear();
  has_just_replayed_ = false;
  timer_.cancel();
}

void LogFeed::send_soon(Millis delay) {
  if (!timer_.armed()) timer_.after(delay, [this] { send_batch(); });
}

Json LogFeed::take_lines(uint64_t& next, uint64_t end) const {
  Json batch = Json::array();
  if (const uint64_t kept = std::min(oldest(), end); next < kept) {
    batch.push({{"at", scheduler_.now()},
                {"level", nullptr},
                {"line", cat("[", kept - next, " lines came too fast to send]")}});
    next = kept;
  }
  constexpr size_t kFramingBytes = 48;
  for (size_t bytes = 0; next < end && bytes < kBatchBytes; ++next) {
    const Line& line = lines_[next % most_lines_];
    std::string text = printable_in_units(line.text, Colours::keep, kMaxLineCharacters);
    bytes += text.size() + kFramingBytes;
    batch.push({{"at", line.at},
                {"level", line.level ? Json(name_of(*line.level, kLevelNames)) : Json()},
                {"line", std::move(text)}});
  }
  return batch;
}

void LogFeed::send_batch() {
  if (scheduler_.now() >= lease_ends_at_ || !link_.online()) return end_lease();
  if (replays_.empty() && next_live_ == added_) return;
  if (!link_.has_room()) return send_soon(kBatchGap);

  Json frame{{"type", "log_batch"}, {"source", source_}};
  // A replay ends where the live lines begin, so one replay after another would never come to anything new.
  const bool is_turn_of_live_lines = std::exchange(has_just_replayed_, false) && next_live_ < added_;
  if (replays_.empty() || is_turn_of_live_lines) {
    frame.add("replay_id", nullptr).add("reset", false).add("lines", take_lines(next_live_, added_));
  } else {
    Replay& replay = replays_.front();
    frame.add("replay_id", Json::or_null(replay.id)).add("reset", !std::exchange(replay.begun, true));
    frame.add("lines", take_lines(replay.next, next_live_)).add("replay_done", replay.next >= next_live_);
    has_just_replayed_ = replay.next >= next_live_;
    if (has_just_replayed_) replays_.erase(replays_.begin());
  }
  const Millis wait = book_ ? book_(frame.dump().size()) : 0ms;
  const Task send = [this, frame = std::move(frame)] {
    link_.report(frame);
    send_soon(replays_.empty() ? kBatchGap : kBatchGap / 5);
  };
  if (wait == 0ms) return send();
  timer_.after(wait, send);
}

}  // namespace fleet::discovery
