#include "sdk_http/view_json.h"

#include <mutex>

#include "base/text.h"

namespace fleet::sdk_http {

namespace {

void announce(Json& annotations, std::string_view kind, const AllocationId& id, const RawJson* context) {
  if (context == nullptr) return;
  annotations.add(cat("pingcore.io/", kind, "-id"), id);
  annotations.add(cat("pingcore.io/", kind, "-context"), context->text.empty() ? "{}" : context->text);
}

Json describe_view(const session::View& view) {
  Json annotations = view.annotations;
  announce(annotations, "allocation", view.stage.session, view.session_context.get());
  announce(annotations, "backfill", view.stage.backfill, view.backfill_context.get());
  Json counters = Json::object();
  for (const auto& [name, counter] : view.counters) {
    counters.add(name, {{"count", cat(counter.count)}, {"capacity", cat(counter.capacity)}});
  }
  Json health{{"disabled", !view.pings}};
  if (view.pings)
    health.add("period_seconds", view.pings->period.count()).add("failure_threshold", view.pings->failures);

  return {
      {"object_meta",
       {{"name", view.identity.id},
        {"namespace", "default"},
        {"uid", view.uid},
        {"resource_version", cat(view.version)},
        {"generation", "1"},
        {"creation_timestamp", cat(epoch_ms(view.created_at) / 1000)},
        {"labels", view.labels},
        {"annotations", std::move(annotations)}}},
      {"spec", {{"health", std::move(health)}}},
      {"status",
       {{"state", name_of(view.stage.state, session::kGameStates)},
        {"address", view.address},
        {"addresses", Json::array()},
        {"ports", Json::array_of(view.identity.ports, [](const wire::Port& port) { return to_json(port); })},
        {"counters", std::move(counters)}}},
  };
}

}  // namespace

std::shared_ptr<const std::string> json_of(const session::SharedView& view) {
  // Readers mostly want the same view, so the last one's text is kept.
  static std::mutex mutex;
  static session::SharedView last;
  static std::shared_ptr<const std::string> text;

  const std::lock_guard lock(mutex);
  if (std::exchange(last, view) != view) text = std::make_shared<const std::string>(describe_view(*view).dump());
  return text;
}

}  // namespace fleet::sdk_http
