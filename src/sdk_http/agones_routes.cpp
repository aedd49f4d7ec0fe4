#include "base/text.h"
#include "sdk_http/handlers.h"
#include "sdk_http/view_json.h"

namespace fleet::sdk_http {

namespace {

using sdk::Call;
using session::Server;

template <auto kAction>
Result<Response> act(const Call& call, const Input& /*input*/) {
  return ok_if(call.write(kAction));
}

Result<Response> shut_down(const Call& call, const Input& /*input*/) {
  auto answered = call.shutdown();
  if (!answered) return answered.error();
  return Response{.body = "{}", .after_sending = std::move(*answered)};
}

Result<Response> get_view(const Call& call, const Input& /*input*/) {
  return Response{200, *json_of(call.read(&Server::view))};
}

Result<Response> watch(const Call& call, const Input& /*input*/) {
  auto watcher = call.watch();
  if (!watcher) return watcher.error();
  return Response{.watcher = std::move(*watcher)};
}

template <auto kSet>
Result<Response> set_metadata(const Call& call, const Input& input) {
  const bool is_agones = call.profile() == config::Profile::agones;
  const auto entry = read_json(input.body, [&](const Field& body) {
    // Protobuf's JSON leaves out an empty value.
    return std::pair{body["key"].text(1, wire::kMaxMetaKeyLength),
                     is_agones ? body["value"].text_or("", 0, kMaxBodyBytes)
                               : body["value"].text(
                                     0, body["key"].json() == "result" ? wire::kMaxResultBytes : wire::kMaxMetaBytes)};
  });
  return ok_if(entry ? call.write(kSet, entry->first, entry->second) : call.refuse_write(entry.error()));
}

Result<Response> show_counter(const std::string& name, const Result<session::Counter>& counter) {
  if (!counter) return counter.error();
  return ok({{"name", name}, {"count", cat(counter->count)}, {"capacity", cat(counter->capacity)}});
}

Result<Response> get_counter(const Call& call, const Input& input) {
  return show_counter(input.name, call.read(&Server::counter, input.name));
}

Result<Response> patch_counter(const Call& call, const Input& input) {
  const auto patch = read_json(input.body, [](const Field& body) {
    return session::CounterPatch{body["count"].proto_integer(), body["countDiff"].proto_integer(),
                                 body["capacity"].proto_integer()};
  });
  return show_counter(input.name, patch ? call.update_counter(input.name, *patch) : call.refuse_write(patch.error()));
}

Result<Response> show_list(const std::string& name, const Result<wire::List>& list) {
  return list ? ok(Json{{"name", name}}.merge(session::proto_json(*list))) : list.error();
}

Result<Response> get_list(const Call& call, const Input& input) { return show_list(input.name, call.list(input.name)); }

// A list that is not declared is not found, whatever the body.
Error refuse_list_write(const Call& call, const Input& input, const Error& unreadable) {
  const auto list = call.list(input.name);
  return call.refuse_write(list ? unreadable : list.error());
}

Result<Response> patch_list(const Call& call, const Input& input) {
  auto given = read_json(input.body, [](const Field& body) {
    session::ListPatch patch{body["capacity"].proto_integer()};
    if (body["values"]) patch.values = wire::read_values(body["values"]);
    return patch;
  });
  if (!given) return refuse_list_write(call, input, given.error());
  wire::Values mask;
  for (const auto& [key, paths] : parse_query(input.target)) {
    if ((key != "update_mask" && key != "updateMask") || paths.empty()) continue;
    for (const std::string_view path : split(paths, ',')) mask.emplace_back(path);
  }
  return show_list(input.name, call.update_list(input.name, std::move(*given), mask));
}

template <auto kChange>
Result<Response> change_value(const Call& call, const Input& input) {
  const auto value =
      read_json(input.body, [](const Field& body) { return body["value"].text_or("", 0, kMaxBodyBytes); });
  return show_list(input.name,
                   value ? (call.*kChange)(input.name, *value) : refuse_list_write(call, input, value.error()));
}

// Where a call does nothing, no body is wrong.
template <typename Read>
auto read_if_it_matters(const Call& call, const Input& input, Read read) {
  auto value = read_json(input.body, read);
  if (value) return value;
  return call.profile() == config::Profile::agones ? call.refuse_write(value.error()) : decltype(value)();
}

Result<int64_t> read_number(const Call& call, const Input& input, std::string_view key) {
  return read_if_it_matters(call, input, [&](const Field& body) { return body[key].proto_integer().value_or(0); });
}

Result<Response> reserve(const Call& call, const Input& input) {
  const auto seconds = read_number(call, input, "seconds");
  return ok_if(seconds ? call.write(&Server::reserve_self, *seconds) : seconds.error());
}

Result<Response> set_player_capacity(const Call& call, const Input& input) {
  const auto capacity = read_number(call, input, "count");
  return ok_if(capacity ? call.write(&Server::set_player_capacity, *capacity) : capacity.error());
}

template <auto kTrack>
Result<Response> track(const Call& call, const Input& input) {
  const auto id =
      read_if_it_matters(call, input, [](const Field& body) { return body["playerID"].text_or("", 0, kMaxBodyBytes); });
  const Result<bool> changed = id ? call.write<bool>(kTrack, *id) : id.error();
  return changed ? ok({{"bool", *changed}}) : changed.error();
}

Result<Response> player_capacity(const Call& call, const Input& /*input*/) {
  return ok({{"count", cat(*call.players().capacity)}});
}
Result<Response> player_count(const Call& call, const Input& /*input*/) {
  return ok({{"count", cat(call.players().count())}});
}
Result<Response> player_ids(const Call& call, const Input& /*input*/) { return ok({{"list", *call.players().ids}}); }
Result<Response> has_player(const Call& call, const Input& input) {
  return ok({{"bool", call.players().has(input.name)}});
}

constexpr auto kAgonesRoutes = std::to_array<Route>({
    {"POST", "/health", act<&Server::health_ping>},
    {"POST", "/ready", act<&Server::ready>},
    {"POST", "/allocate", act<&Server::allocate_self>},
    {"POST", "/reserve", reserve},
    {"POST", "/shutdown", shut_down},
    {"GET", "/gameserver", get_view},
    {"GET", "/watch/gameserver", watch},
    {"PUT", "/metadata/label", set_metadata<&Server::set_label>},
    {"PUT", "/metadata/annotation", set_metadata<&Server::set_annotation>},
    {"GET", "/v1beta1/counters/{name}", get_counter},
    {"PATCH", "/v1beta1/counters/{name}", patch_counter},
    {"GET", "/v1beta1/lists/{name}", get_list},
    {"PATCH", "/v1beta1/lists/{name}", patch_list},
    {"POST", "/v1beta1/lists/{name}:addValue", change_value<&Call::add_to_list>},
    {"POST", "/v1beta1/lists/{name}:removeValue", change_value<&Call::remove_from_list>},
    {"POST", "/alpha/player/connect", track<&Server::connect_player>},
    {"POST", "/alpha/player/disconnect", track<&Server::disconnect_player>},
    {"PUT", "/alpha/player/capacity", set_player_capacity},
    {"POST", "/alpha/player/capacity", set_player_capacity},
    {"GET", "/alpha/player/capacity", player_capacity},
    {"GET", "/alpha/player/count", player_count},
    {"GET", "/alpha/player/connected", player_ids},
    {"GET", "/alpha/player/connected/{playerId}", has_player},
});

}  // namespace

std::span<const Route> agones_routes() { return kAgonesRoutes; }

}  // namespace fleet::sdk_http
