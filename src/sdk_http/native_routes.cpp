#include "sdk_http/handlers.h"

namespace fleet::sdk_http {

namespace {

using sdk::Call;
using session::Server;

Result<Response> list_sessions(const Call& call, const Input& /*input*/) {
  const auto describe = [](const session::Session& one) {
    return Json{
        {"allocationId", one.id}, {"claims", one.claims}, {"context", one.context}, {"deliveredAt", one.delivered_at}};
  };
  const auto sessions = call.read([](const Server& server) { return server.ledger().sessions(); });
  return ok({{"sessions", Json::array_of(sessions, describe)}});
}

// A session ends even if its result cannot be kept, or the server would stay taken.
Result<Response> end_session(const Call& call, const Input& input) {
  const AllocationId id(input.name);
  const Json& result = input.body["result"];
  const Result<> kept = result.is_null() ? Result<>() : call.write(&Server::set_result, id, RawJson{result.dump()});
  return ok_if(call.write(&Server::end_session, id),
               kept ? Json::object() : Json{{"warning", "the result is not kept: " + kept.error().message}});
}

Result<Response> confirm_load(const Call& call, const Input& input) {
  return ok_if(call.write(&Server::loaded, AllocationId(input.name)));
}

Result<Response> set_result(const Call& call, const Input& input) {
  const Json& result = input.body["result"];
  if (result.is_null()) return call.refuse_write({"result is required"});
  return ok_if(call.write(&Server::set_result, AllocationId(input.name), RawJson{result.dump()}));
}

Result<Response> publish_joinable(const Call& call, const Input& input) {
  auto record = read_json(input.body, wire::read_joinable_body);
  if (!record) return call.refuse_write(record.error());
  record->session = AllocationId(input.name);

  Json sent{{"queue", record->queue}, {"openSeats", record->open_seats}, {"sessionId", record->session}};
  if (record->session_size) sent.add("sessionSize", record->session_size);
  if (!input.body["attributes"].is_null()) sent.add("attributes", to_json(record->attributes, record->traits));
  if (!input.body["ttlSeconds"].is_null()) sent.add("ttlSeconds", whole_seconds(record->ttl));
  return ok_if(call.write(&Server::publish_joinable, *record), sent);
}

Result<Response> withdraw_joinable(const Call& call, const Input& input) {
  return ok_if(call.write(&Server::withdraw_joinable, AllocationId(input.name)));
}

Result<Response> list_backfills(const Call& call, const Input& /*input*/) {
  const auto describe = [](const session::Backfill& one) {
    return Json{{"allocationId", one.id},
                {"sessionId", one.session},
                {"claims", {{"players", one.seats}}},
                {"context", one.context},
                {"deliveredAt", one.delivered_at}};
  };
  const auto backfills = call.read([](const Server& server) { return server.ledger().backfills(); });
  return ok({{"backfills", Json::array_of(backfills, describe)}});
}

Json describe_hold(const ServerId& server, const session::Hold& hold) {
  return {{"reservationId", hold.id},     {"serverId", server},
          {"seats", hold.seats},          {"playerIds", hold.player_ids},
          {"context", hold.context},      {"expiresAt", hold.expires_at},
          {"ownerKind", hold.owner_kind}, {"ownerPlayerId", Json::or_null(hold.owner_player_id)}};
}

Result<Response> list_holds(const Call& call, const Input& /*input*/) {
  const ServerId id = call.read(&Server::view)->identity.id;
  const auto holds = call.read([](const Server& server) { return server.ledger().holds(); });
  const auto describe = [&](const session::Hold& hold) { return describe_hold(id, hold); };
  return ok({{"reservations", Json::array_of(holds, describe)}});
}

Result<Response> get_hold(const Call& call, const Input& input) {
  const auto hold = call.read([&](const Server& server) -> Result<session::Hold> {
    if (const session::Hold* found = server.ledger().find_hold(ReservationId(input.name))) return *found;
    return Error{"reservation not found", "not_found"};
  });
  return hold ? ok(describe_hold(call.read(&Server::view)->identity.id, *hold)) : hold.error();
}

constexpr auto kNativeRoutes = std::to_array<Route>({
    {"GET", "/v1/sessions", list_sessions},
    {"POST", "/v1/sessions/{allocationId}/loaded", confirm_load},
    {"POST", "/v1/sessions/{allocationId}/ended", end_session},
    {"PUT", "/v1/sessions/{allocationId}/result", set_result},
    {"POST", "/v1/sessions/{allocationId}/joinable", publish_joinable},
    {"DELETE", "/v1/sessions/{allocationId}/joinable", withdraw_joinable},
    {"GET", "/v1/backfills", list_backfills},
    {"GET", "/pingcore/reservations", list_holds},
    {"GET", "/pingcore/reservations/{reservationId}", get_hold},
});

}  // namespace

std::span<const Route> native_routes() { return kNativeRoutes; }

}  // namespace fleet::sdk_http
