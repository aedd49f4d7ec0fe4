#include "sdk_grpc/methods.h"

namespace fleet::sdk_grpc {

namespace {

using sdk::Call;

Result<Reply> reply(const Writer& message = {}) { return Reply{std::make_shared<const std::string>(message.bytes())}; }
Result<Reply> empty_if(const Result<>& outcome) { return outcome ? reply() : outcome.error(); }
Result<Reply> one_number(int64_t value) { return reply(Writer().integer(1, value)); }
Result<Reply> one_flag(bool value) { return one_number(value ? 1 : 0); }

template <auto kAction>
Result<Reply> act(const Call& call, const Reader& /*request*/) {
  return empty_if(call.write(kAction));
}

template <auto kSet>
Result<Reply> set_number(const Call& call, const Reader& request) {
  return empty_if(call.write(kSet, request.integer(1)));
}

Result<Reply> shut_down(const Call& call, const Reader& /*request*/) {
  auto answered = call.shutdown();
  if (!answered) return answered.error();
  return Reply{.message = reply()->message, .after_sending = std::move(*answered)};
}

Result<Reply> get_view(const Call& call, const Reader& /*request*/) {
  return Reply{message_of(call.read(&session::Server::view))};
}

Result<Reply> watch(const Call& call, const Reader& /*request*/) {
  auto watcher = call.watch();
  if (!watcher) return watcher.error();
  return Reply{.watcher = std::move(*watcher)};
}

template <auto kSet>
Result<Reply> set_metadata(const Call& call, const Reader& request) {
  const std::string key = request.text(1);
  const std::string value = request.text(2);
  return empty_if(request.error() ? call.refuse_write(*request.error()) : call.write(kSet, key, value));
}

Result<Reply> show_counter(const std::string& name, const Result<session::Counter>& counter) {
  return counter ? reply(Writer().text(1, name).integer(2, counter->count).integer(3, counter->capacity))
                 : counter.error();
}

Result<Reply> get_counter(const Call& call, const Reader& request) {
  const std::string name = request.text(1);
  return show_counter(name, call.read(&session::Server::counter, name));
}

Result<Reply> update_counter(const Call& call, const Reader& request) {
  const Reader update = request.message(1);
  const std::string name = update.text(1);
  session::CounterPatch patch{.count = update.wrapped_integer(2), .capacity = update.wrapped_integer(3)};
  if (const int64_t diff = update.integer(4); diff != 0) patch.diff = diff;
  return show_counter(name, request.error() ? call.refuse_write(*request.error()) : call.update_counter(name, patch));
}

Result<Reply> show_list(const std::string& name, const Result<wire::List>& list) {
  return list ? reply(Writer().text(1, name).integer(2, list->capacity).texts(3, list->values)) : list.error();
}

Result<Reply> get_list(const Call& call, const Reader& request) {
  const std::string name = request.text(1);
  return show_list(name, call.list(name));
}

Result<Reply> update_list(const Call& call, const Reader& request) {
  constexpr size_t kMaxPaths = 16;
  const Reader list = request.message(1);
  const std::string name = list.text(1);
  // Protobuf leaves out a 0, and Node's setListCapacity() sends no mask: a list with nothing in it means that call.
  session::ListPatch given;
  if (auto values = list.texts(3, wire::kMaxListCapacity); !values.empty()) given.values = std::move(values);
  if (const int64_t capacity = list.integer(2); capacity != 0 || !given.values) given.capacity = capacity;
  const wire::Values mask = request.message(2).texts(1, kMaxPaths);
  return show_list(name, request.error() ? call.refuse_write(*request.error()) : call.update_list(name, given, mask));
}

template <auto kChange>
Result<Reply> change_value(const Call& call, const Reader& request) {
  const std::string name = request.text(1);
  const std::string value = request.text(2);
  return show_list(name, request.error() ? call.refuse_write(*request.error()) : (call.*kChange)(name, value));
}

template <auto kTrack>
Result<Reply> track(const Call& call, const Reader& request) {
  const std::string id = request.text(1);
  const Result<bool> changed = request.error() ? call.refuse_write(*request.error()) : call.write<bool>(kTrack, id);
  return changed ? one_flag(*changed) : changed.error();
}

Result<Reply> player_capacity(const Call& call, const Reader& /*request*/) {
  return one_number(*call.players().capacity);
}
Result<Reply> player_count(const Call& call, const Reader& /*request*/) { return one_number(call.players().count()); }
Result<Reply> player_ids(const Call& call, const Reader& /*request*/) {
  return reply(Writer().texts(1, *call.players().ids));
}
Result<Reply> has_player(const Call& call, const Reader& request) {
  return one_flag(call.players().has(request.text(1)));
}

constexpr auto kMethods = std::to_array<Method>({
    {"/agones.dev.sdk.SDK/Health", act<&session::Server::health_ping>, Shape::pings},
    {"/agones.dev.sdk.SDK/Ready", act<&session::Server::ready>},
    {"/agones.dev.sdk.SDK/Allocate", act<&session::Server::allocate_self>},
    {"/agones.dev.sdk.SDK/Reserve", set_number<&session::Server::reserve_self>},
    {"/agones.dev.sdk.SDK/Shutdown", shut_down},
    {"/agones.dev.sdk.SDK/GetGameServer", get_view},
    {"/agones.dev.sdk.SDK/WatchGameServer", watch, Shape::feed},
    {"/agones.dev.sdk.SDK/SetLabel", set_metadata<&session::Server::set_label>},
    {"/agones.dev.sdk.SDK/SetAnnotation", set_metadata<&session::Server::set_annotation>},
    {"/agones.dev.sdk.beta.SDK/GetCounter", get_counter},
    {"/agones.dev.sdk.beta.SDK/UpdateCounter", update_counter},
    {"/agones.dev.sdk.beta.SDK/GetList", get_list},
    {"/agones.dev.sdk.beta.SDK/UpdateList", update_list},
    {"/agones.dev.sdk.beta.SDK/AddListValue", change_value<&Call::add_to_list>},
    {"/agones.dev.sdk.beta.SDK/RemoveListValue", change_value<&Call::remove_from_list>},
    {"/agones.dev.sdk.alpha.SDK/PlayerConnect", track<&session::Server::connect_player>},
    {"/agones.dev.sdk.alpha.SDK/PlayerDisconnect", track<&session::Server::disconnect_player>},
    {"/agones.dev.sdk.alpha.SDK/SetPlayerCapacity", set_number<&session::Server::set_player_capacity>},
    {"/agones.dev.sdk.alpha.SDK/GetPlayerCapacity", player_capacity},
    {"/agones.dev.sdk.alpha.SDK/GetPlayerCount", player_count},
    {"/agones.dev.sdk.alpha.SDK/GetConnectedPlayers", player_ids},
    {"/agones.dev.sdk.alpha.SDK/IsPlayerConnected", has_player},
});

}  // namespace

std::span<const Method> methods() { return kMethods; }

Result<Reply> invoke(const Method& method, const Call& call, std::string_view message) {
  std::optional<Error> error;
  const Reader request(message, error);
  request.check();
  if (error) return *error;
  Result<Reply> answer = method.handle(call, request);
  return error ? *error : answer;
}

}  // namespace fleet::sdk_grpc
