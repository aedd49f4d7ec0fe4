#include "session/view.h"

#include "base/text.h"

namespace fleet::session {

wire::Meta View::all_annotations() const {
  wire::Meta all = annotations;
  const auto announce = [&](std::string_view kind, const AllocationId& id, const RawJson* context) {
    if (context == nullptr) return;
    all[cat("pingcore.io/", kind, "-id")] = id.str();
    all[cat("pingcore.io/", kind, "-context")] = context->text.empty() ? "{}" : context->text;
  };
  announce("allocation", stage.session, session_context.get());
  announce("backfill", stage.backfill, backfill_context.get());
  return all;
}

Json proto_json(const wire::ByName<Counter>& counters) {
  Json all = Json::object();
  for (const auto& [name, counter] : counters) {
    all.add(name, {{"count", cat(counter.count)}, {"capacity", cat(counter.capacity)}});
  }
  return all;
}

Json proto_json(const wire::List& list) { return {{"capacity", cat(list.capacity)}, {"values", list.values}}; }

Json proto_json(const wire::Lists& lists) {
  Json all = Json::object();
  for (const auto& [name, list] : lists) all.add(name, proto_json(list));
  return all;
}

}  // namespace fleet::session
