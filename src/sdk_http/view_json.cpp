#include "sdk_http/view_json.h"

#include <mutex>

#include "base/text.h"

namespace fleet::sdk_http {

namespace {

Json describe_meta(const session::View& view) {
  Json meta{{"name", view.identity.id}, {"namespace", "default"},
            {"uid", view.uid},          {"resource_version", cat(view.version)},
            {"generation", "1"},        {"creation_timestamp", cat(epoch_ms(view.created_at) / 1000)},
            {"labels", view.labels},    {"annotations", view.all_annotations()}};
  if (view.is_agones()) meta.add("deletion_timestamp", cat(epoch_ms(view.stage.ending_since) / 1000));
  return meta;
}

Json describe_health(const session::View& view) {
  Json health{{"disabled", !view.pings}};
  if (!view.pings && !view.is_agones()) return health;
  const session::PingRule rule = view.pings.value_or(session::PingRule{});
  // Unity's SDK throws if a check that is not disabled lacks any of the three.
  health.add("period_seconds", rule.period.count()).add("failure_threshold", rule.failures);
  health.add("initial_delay_seconds", 0);
  return health;
}

Json describe_status(const session::View& view) {
  Json addresses = Json::array();
  if (view.is_agones()) addresses.push({{"type", wire::address_type(view.address)}, {"address", view.address}});
  Json status{{"state", name_of(view.stage.state, session::kGameStates)},
              {"address", view.address},
              {"addresses", std::move(addresses)},
              {"ports", Json::array_of(view.identity.ports, [](const wire::Port& port) { return to_json(port); })},
              {"counters", session::proto_json(view.counters)}};
  if (view.is_agones() || !view.lists->empty()) status.add("lists", session::proto_json(*view.lists));
  if (const auto& players = view.players) {
    status.add("players",
               {{"count", cat(players->count())}, {"capacity", cat(*players->capacity)}, {"ids", *players->ids}});
  }
  return status;
}

Json describe_view(const session::View& view) {
  return {{"object_meta", describe_meta(view)},
          {"spec", {{"health", describe_health(view)}}},
          {"status", describe_status(view)}};
}

}  // namespace

std::shared_ptr<const std::string> json_of(const session::SharedView& view) {
  // Readers mostly want the same view, so the last one's text is kept.
  static std::mutex mutex;
  static session::SharedView last;
  static std::shared_ptr<const std::string> text;

  const std::lock_guard lock(mutex);
  if (view == last) return text;
  last = view;
  text = std::make_shared<const std::string>(describe_view(*view).dump());
  return text;
}

}  // namespace fleet::sdk_http
