#include "base/text.h"
#include "sdk_grpc/methods.h"

namespace fleet::sdk_grpc {

namespace {

using session::View;

Writer pair_of(std::string_view first, std::string_view second) { return Writer().text(1, first).text(2, second); }
Writer entry_of(std::string_view key, const Writer& value) { return Writer().text(1, key).message(2, value); }

Writer object_meta(const View& view) {
  Writer meta;
  meta.text(1, view.identity.id.str()).text(2, "default").text(3, view.uid).text(4, cat(view.version));
  meta.integer(5, 1);  // The generation.
  meta.integer(6, epoch_ms(view.created_at) / 1000).integer(7, epoch_ms(view.stage.ending_since) / 1000);
  for (const auto& [key, value] : view.all_annotations()) meta.message(8, pair_of(key, value));
  for (const auto& [key, value] : view.labels) meta.message(9, pair_of(key, value));
  return meta;
}

Writer health_spec(const View& view) {
  if (!view.pings) return Writer().integer(1, 1);  // Disabled.
  return Writer().integer(2, view.pings->period.count()).integer(3, view.pings->failures);
}

Writer server_status(const View& view) {
  Writer status;
  status.text(1, name_of(view.stage.state, session::kGameStates)).text(2, view.address);
  for (const auto& [name, port] : view.identity.ports) status.message(3, Writer().text(1, name).integer(2, port));
  if (const auto& players = view.players) {
    status.message(4, Writer().integer(1, players->count()).integer(2, *players->capacity).texts(3, *players->ids));
  }
  for (const auto& [name, counter] : view.counters) {
    status.message(5, entry_of(name, Writer().integer(1, counter.count).integer(2, counter.capacity)));
  }
  for (const auto& [name, list] : *view.lists) {
    status.message(6, entry_of(name, Writer().integer(1, list.capacity).texts(2, list.values)));
  }
  if (view.is_agones()) status.message(7, pair_of(wire::address_type(view.address), view.address));
  return status;
}

}  // namespace

SharedBytes message_of(const session::SharedView& view) {
  // Readers mostly want the same view, so the last one's bytes are kept.
  static session::SharedView last;
  static SharedBytes bytes;
  if (view == last) return bytes;
  last = view;
  Writer whole;
  whole.message(1, object_meta(*view))
      .message(2, Writer().message(1, health_spec(*view)))
      .message(3, server_status(*view));
  return bytes = std::make_shared<const std::string>(whole.bytes());
}

}  // namespace fleet::sdk_grpc
