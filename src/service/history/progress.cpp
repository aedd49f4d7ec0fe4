#include "service/history/progress.h"

namespace fleet::history {

namespace {

struct PendingEvent {
  store::Seq seq = 0;
  std::optional<Time> refused_at;

  static void fields(auto& self, auto& field) { field("seq", self.seq).or_absent("refused_at", self.refused_at); }
};

struct ProgressRecord {
  int format = Progress::kFormat;
  Progress progress;
  std::vector<PendingEvent> pending;

  static void fields(auto& self, auto& field) {
    field("format", self.format)("read_through", self.progress.read_through)("pending", self.pending);
    field("given_up", self.progress.given_up)("last_given_up", self.progress.last_given_up);
    field("given_up_at", self.progress.given_up_at)("stopped_for", self.progress.stopped_for);
  }
};

}  // namespace

std::optional<Progress> Progress::load(const store::Store& store, const Webhook& hook) {
  if (auto progress = schema::kWebhookProgress.get(store, key(hook))) return progress;
  const auto position = schema::kWebhookPositions.get(store, schema::kWebhookPositions.key(hook.app, hook.name));
  if (!position) return std::nullopt;
  return Progress{.read_through = *position};
}

Json to_json(const Progress& progress) {
  ProgressRecord record{.progress = progress};
  for (const auto& [seq, refused_at] : progress.pending) {
    record.pending.push_back({seq, refused_at == kNever ? std::nullopt : std::optional(refused_at)});
  }
  return encode(record);
}

void from_json(const Json& record, Progress& progress) {
  const auto read = decode<ProgressRecord>(record);
  progress = read.progress;
  for (const PendingEvent& event : read.pending) progress.pending[event.seq] = event.refused_at.value_or(kNever);
}

Millis Progress::lag(Time now) const {
  return pending.empty() ? 0ms : std::max(now - Time(Millis(pending.begin()->first / 1000)), 0ms);
}

bool Progress::note_refusal(store::Seq event, Time now) {
  Time& first_refused_at = pending.at(event);
  first_refused_at = std::min(first_refused_at, now);
  if (now < first_refused_at + kGiveUpAfter) return false;
  if (now >= given_up_at + 24h) given_up = 0;
  ++given_up;
  last_given_up = event;
  given_up_at = now;
  return true;
}

std::vector<std::string> Progress::concerns(const Webhook& hook, Time now) const {
  constexpr Millis kWorryingLag = 5min;
  std::vector<std::string> all;
  if (is_stopped(hook)) {
    all.emplace_back(kStoppedWords);
  } else if (lag(now) > kWorryingLag) {
    all.push_back(cat("has yet to take an event of ", lag(now) / 1min, " minutes ago"));
  }
  if (given_up > 0 && now < given_up_at + 24h) {
    all.push_back(cat("has refused ", counted(given_up, "event", "events"),
                      " for a day, which Discovery has given up; the last has the cursor ", last_given_up));
  }
  return all;
}

}  // namespace fleet::history
