#include "session/view.h"

#include "base/text.h"

namespace fleet::session {
namespace {

template <typename Grant>
void announce(Json& annotations, std::string_view kind, const Grant* grant) {
  if (grant == nullptr) return;
  annotations.add(cat("pingcore.io/", kind, "-id"), grant->id);
  annotations.add(cat("pingcore.io/", kind, "-context"), grant->context.text.empty() ? "{}" : grant->context.text);
}

}  // namespace

Json make_view(const ViewSource& source) {
  Json annotations = source.metadata.annotations();
  announce(annotations, "allocation", source.ledger.announced_session());
  announce(annotations, "backfill", source.ledger.announced_backfill());

  Json counters = Json::object();
  for (const auto& [name, counter] : source.key.counters) {
    counters.add(name, {{"count", cat(counter.count)}, {"capacity", cat(counter.capacity)}});
  }
  return {
      {"object_meta",
       {{"name", source.identity.id},
        {"namespace", "default"},
        {"uid", source.instance_id},
        {"resource_version", cat(source.version)},
        {"generation", "1"},
        {"creation_timestamp", cat(epoch_ms(source.created_at) / 1000)},
        {"labels", source.metadata.labels()},
        {"annotations", std::move(annotations)}}},
      {"spec", {{"health", {{"disabled", true}}}}},
      {"status",
       {{"state", source.key.state},
        {"address", source.key.address},
        {"addresses", Json::array()},
        {"ports", Json::array_of(source.identity.ports, [](const wire::Port& port) { return to_json(port); })},
        {"counters", std::move(counters)}}},
  };
}

}  // namespace fleet::session
