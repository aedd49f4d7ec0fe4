#include "service/history/progress.h"

namespace fleet::history {

namespace {

Time time_in(const Json& value) { return value.is_null() ? kNever : Time(Millis(value.integer())); }

}  // namespace

std::optional<Progress> Progress::load(const store::Store& store, const Webhook& hook) {
  const Json record = store.get(key(hook));
  if (record.is_null()) {
    // Release 0.1.0 kept only the position, in a record of another kind.
    const Json position = store.get({"webhook", hook.app, hook.name});
    return position.is_null() ? std::nullopt : std::optional(Progress{.read_through = position.integer()});
  }
  Progress progress{.read_through = record["read_through"].integer(),
                    .given_up = record["given_up"].integer(),
                    .last_given_up = record["last_given_up"].integer(),
                    .given_up_at = time_in(record["given_up_at"]),
                    .stopped_for = record["stopped_for"].text()};
  for (const Json& event : record["pending"].items()) {
    progress.pending[event["seq"].integer()] = time_in(event["refused_at"]);
  }
  return progress;
}

Json to_json(const Progress& progress) {
  const auto describe = [](const auto& entry) {
    Json event{{"seq", entry.first}};
    if (entry.second != kNever) event.add("refused_at", entry.second);
    return event;
  };
  return {{"format", Progress::kFormat},
          {"read_through", progress.read_through},
          {"pending", Json::array_of(progress.pending, describe)},
          {"given_up", progress.given_up},
          {"last_given_up", progress.last_given_up},
          {"given_up_at", progress.given_up_at},
          {"stopped_for", progress.stopped_for}};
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
    all.push_back(cat("has refused ", given_up, given_up == 1 ? " event" : " events",
                      " for a day, which Discovery has given up; the last has the cursor ", last_given_up));
  }
  return all;
}

}  // namespace fleet::history
