#include "wire/requests.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::wire {
namespace {

constexpr size_t kMaxCommandLength = 1000;

Request read_allocate(const Field& frame) {
  return Allocate{.id = frame["allocation_id"].id<AllocationId>(),
                  .claims = read_claims(frame["claims"]),
                  .context = frame["context"].context(kMaxMatchContextBytes),
                  .is_private = frame["private"].boolean_or(false)};
}

Request read_backfill(const Field& frame) {
  return Backfill{.id = frame["allocation_id"].id<AllocationId>(),
                  .session = frame["session_id"].id<AllocationId>(),
                  .seats = frame["seats"].integer(1, kMaxSessionSize),
                  .context = frame["context"].context(kMaxMatchContextBytes)};
}

Request read_hold_seats(const Field& frame) {
  HoldSeats hold{.id = frame["reservation_id"].id<ReservationId>(),
                 .seats = frame["seats"].integer(1, kMaxHoldSeats),
                 .context = frame["context"].context(kMaxPostedContextBytes),
                 .ttl = Millis(frame["ttl_ms"].integer(1, 300'000)),
                 .owner_kind = frame["owner_kind"].text_or("backend", 1, kMaxIdLength),
                 .owner_player_id = frame["owner_player_id"].text_or("", 1, kMaxPlayerIdLength),
                 .is_quick_join = frame["quick_join"].boolean_or(false)};
  if (const Field ids = frame["player_ids"]) hold.player_ids = ids.texts(kMaxHoldSeats, kMaxPlayerIdLength);
  return hold;
}

Request read_release(const Field& frame) {
  return Release{frame["reservation_id"].id<ReservationId>(),
                 frame["owner_player_id"].text_or("", 1, kMaxPlayerIdLength)};
}

Request read_select(const Field& frame) {
  return Select{.id = frame["allocation_id"].id<AllocationId>(),
                .joins = AllocationId(frame["joins"].text_or("", 1, kMaxIdLength)),
                .selector = read_selector(frame["selector"]),
                .actions = read_actions(frame["actions"])};
}

Request read_set_joinable(const Field& frame) {
  return frame["record"] ? SetJoinable{read_joinable(frame["record"])} : SetJoinable{};
}

struct Kind {
  std::string_view type;
  Request (*read)(const Field&);
};

// In the order of Request's alternatives.
constexpr std::array<Kind, std::variant_size_v<Request>> kKinds = {{
    {"allocate", read_allocate},
    {"backfill", read_backfill},
    {"end_session", [](const Field& f) -> Request { return EndSession{f["allocation_id"].id<AllocationId>()}; }},
    {"reserve", read_hold_seats},
    {"release", read_release},
    {"set_joinable", read_set_joinable},
    {"set_config", [](const Field& f) -> Request { return SetConfig{f["agent_config"].json()}; }},
    {"retire", [](const Field& f) -> Request { return Retire{f["retiring"].boolean(), f["exit"].boolean_or(false)}; }},
    {"recycle", [](const Field& f) -> Request { return Recycle{f["only_if_idle"].boolean_or(false)}; }},
    {"console_command", [](const Field& f) -> Request { return ConsoleCommand{read_console_command(f["command"])}; }},
    {"get_server_status", [](const Field&) -> Request { return GetStatus{}; }},
    {"delete_artifact",
     [](const Field& f) -> Request { return DeleteArtifact{f["artifact_id"].text(1, kMaxIdLength)}; }},
    {"select", read_select},
    {"get_receipt", [](const Field& f) -> Request { return GetReceipt{f["allocation_id"].id<AllocationId>()}; }},
    {"leave", [](const Field& f) -> Request { return Leave{f["only_if_idle"].boolean_or(false)}; }},
    {"game_exited",
     [](const Field& f) -> Request {
       return GameExited{static_cast<int>(f["exit_code"].integer(INT32_MIN, INT32_MAX))};
     }},
}};

}  // namespace

Retire read_retire(const Json& frame) { return {frame["retiring"].is_true(), frame["exit"].is_true()}; }

std::string read_console_command(const Field& field) {
  std::string command = field.text(1, kMaxCommandLength);
  if (printable(command) != command) field.fail("must be one line, without line breaks or control characters");
  return command;
}

Json to_json(const Request& request) {
  Json frame{{"type", kKinds[request.index()].type}};
  std::visit(Overloaded{
                 [&](const Allocate& r) {
                   frame.add("allocation_id", r.id).add("claims", r.claims).add("context", r.context);
                   if (r.is_private) frame.add("private", true);
                 },
                 [&](const Backfill& r) {
                   frame.add("allocation_id", r.id).add("session_id", r.session);
                   frame.add("seats", r.seats).add("context", r.context);
                 },
                 [&](const EndSession& r) { frame.add("allocation_id", r.id); },
                 [&](const HoldSeats& r) {
                   frame.add("reservation_id", r.id).add("seats", r.seats).add("player_ids", r.player_ids);
                   frame.add("context", r.context).add("ttl_ms", r.ttl.count()).add("owner_kind", r.owner_kind);
                   frame.add("owner_player_id", Json::or_null(r.owner_player_id));
                   if (r.is_quick_join) frame.add("quick_join", true);
                 },
                 [&](const Release& r) {
                   frame.add("reservation_id", r.id);
                   if (!r.owner_player_id.empty()) frame.add("owner_player_id", r.owner_player_id);
                 },
                 [&](const SetJoinable& r) { frame.add("record", r.record ? to_json(*r.record) : Json()); },
                 [&](const SetConfig& r) { frame.add("agent_config", r.agent_config); },
                 [&](const Retire& r) {
                   frame.add("retiring", r.retiring);
                   if (r.exit) frame.add("exit", true);
                 },
                 [&](const ConsoleCommand& r) { frame.add("command", r.command); },
                 [&](const DeleteArtifact& r) { frame.add("artifact_id", r.id); },
                 [&](const Select& r) {
                   frame.add("allocation_id", r.id).add("joins", Json::or_null(r.joins.str()));
                   frame.add("selector", r.selector.source).add("actions", r.actions.source);
                 },
                 [&](const GetReceipt& r) { frame.add("allocation_id", r.id); },
                 [&](const Leave& r) { frame.add("only_if_idle", r.only_if_idle); },
                 [&](const GameExited& r) { frame.add("exit_code", r.code); },
                 [&](const Recycle& r) {
                   if (r.only_if_idle) frame.add("only_if_idle", true);
                 },
                 [](GetStatus) {},
             },
             request);
  return frame;
}

Result<Request> read_request(const Json& frame) {
  const auto* kind = std::ranges::find(kKinds, frame["type"].text(), &Kind::type);
  if (kind == kKinds.end()) return Error{"this agent does not know that request", "unsupported_request"};
  auto request = read_json(frame, kind->read);
  if (!request) return Error{request.error().message, "invalid_request"};
  return request;
}

Json reply_frame(const Json& id, std::string_view request_type, const Reply& reply) {
  Json frame{{"type", "reply"}, {"reply_to", id}, {"request", request_type}, {"ok", static_cast<bool>(reply)}};
  if (reply) {
    frame.add("data", reply->is_null() ? Json::object() : *reply);
  } else {
    frame.add("error", {{"code", reply.error().code.str()}, {"detail", reply.error().message}});
  }
  return frame;
}

Reply read_reply(const Json& frame) {
  if (frame["ok"].is_true()) return frame["data"];
  return Error{frame["error"]["detail"].text(), ErrorCode::foreign(frame["error"]["code"].text())};
}

}  // namespace fleet::wire
