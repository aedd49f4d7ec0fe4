#include "service/history/event_follower.h"

#include "service/history/events.h"

namespace fleet::history {

EventFollower::EventFollower(service::Context& context, service::Instances& instances, Take take)
    : context_(context), instances_(instances), take_(std::move(take)) {
  instances.on_change([this] {
    for (const auto& [app, index] : context_.fleets.all()) read(app);
  });
  context.store.on_event([this](const std::string& app) {
    apps_[app].has_news = true;
    read_soon();
  });
}

void EventFollower::read_soon() {
  if (timer_.armed()) return;
  timer_.after(kPeriod, [this] {
    for (const auto& [app, state] : apps_) {
      if (state.has_news) read(app);
    }
  });
}

// With no cursor, it reads nothing, and so learns where the history ends.
void EventFollower::read(const std::string& app) {
  App& state = apps_[app];
  if (state.is_reading || !context_.store.keeps_history()) return;
  if (!instances_.leads(app)) {
    state = {};
    return;
  }
  state.has_news = false;
  state.is_reading = true;
  const store::Scan scan = events_after(app, state.cursor.value_or(store::kLastSeq), kEventsInATurn);
  context_.store.scan(scan, [this, app, &state](const Result<store::ScanResult>& events) {
    state.is_reading = false;
    state.has_news = state.has_news || !events;
    if (state.has_news) read_soon();
    if (!events) return;
    state.cursor = cursor_after(*events, state.cursor.value_or(0));
    for (const store::ScanRow& row : events->found) {
      const auto event = Json::parse_envelope(row.texts.empty() ? "" : row.texts.front(), {"data.result"});
      if (event) take_(app, *event);
    }
    if (events->has_more) read(app);
  });
}

}  // namespace fleet::history
