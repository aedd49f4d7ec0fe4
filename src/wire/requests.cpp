#include "wire/requests.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"
#include "wire/matches.h"

namespace fleet::wire {
namespace {

constexpr size_t kMaxCommandLength = 1000;

Request read_allocate(const Field& frame) {
  return Allocate{.id = frame["allocation_id"].id<AllocationId>(),
                  .claims = read_claims(frame["claims"]),
                  .context = frame["context"].context(kMaxMatchContextBytes),
                  .is_private = frame["private"].boolean_or(false),
                  .player_sessions = read_player_sessions(frame["player_sessions"])};
}

Request read_backfill(const Field& frame) {
  return Backfill{.id = frame["allocation_id"].id<AllocationId>(),
                  .session = frame["session_id"].id<AllocationId>(),
                  .seats = frame["seats"].integer(1, kMaxSessionSize),
                  .context = frame["context"].context(kMaxMatchContextBytes),
                  .player_sessions = read_player_sessions(frame["player_sessions"])};
}

Request read_hold_seats(const Field& frame) {
  HoldSeats hold{.id = frame["reservation_id"].id<ReservationId>(),
                 .seats = frame["seats"].integer(1, kMaxHoldSeats),
                 .context = frame["context"].context(kMaxPostedContextBytes),
                 .ttl = Millis(frame["ttl_ms"].integer(1, 300'000)),
                 .owner_kind = frame["owner_kind"].text_or("backend", 1, kMaxIdLength),
                 .owner_player_id = frame["owner_player_id"].text_or("", 1, kMaxPlayerIdLength),
                 .is_quick_join = frame["quick_join"].boolean_or(false),
                 .player_sessions = read_player_sessions(frame["player_sessions"])};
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

Request read_leave(const Field& frame) {
  Leave leave{frame["only_if_idle"].boolean_or(false)};
  const auto* known = std::ranges::find(kLeaveReasons, frame["reason"].json().text());
  if (known != kLeaveReasons.end()) leave.reason = static_cast<LeaveReason>(known - kLeaveReasons.begin());
  return leave;
}

Request read_game_exited(const Field& frame) {
  GameExited exit{{.code = static_cast<int>(frame["exit_code"].integer(INT32_MIN, INT32_MAX)),
                   .ran_out_of_memory = frame["oom"].boolean_or(false),
                   .ended_at = frame["at"] ? frame["at"].time() : kNever}};
  for (const Field& line : frame["last_lines"].items(kMaxCrashLines)) exit.last_lines.push_back(line.json().text());
  return exit;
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
    {"leave", read_leave},
    {"game_exited", read_game_exited},
}};

}  // namespace

Retire read_retire(const Json& frame) { return {frame["retiring"].is_true(), frame["exit"].is_true()}; }

std::string read_console_command(const Field& field) {
  std::string command = field.text(1, kMaxCommandLength);
  if (printable(command) != command) field.fail("must be one line, without line breaks or control characters");
  return command;
}

Json to_json(const Request& request) {
  FieldWriter field;
  field("type", kKinds[request.index()].type);
  const Overloaded write_fields{
      [&](const Allocate& r) {
        field("allocation_id", r.id)("claims", r.claims)("context", r.context).or_absent("private", r.is_private);
        field.or_absent("player_sessions", r.player_sessions);
      },
      [&](const Backfill& r) {
        field("allocation_id", r.id)("session_id", r.session)("seats", r.seats)("context", r.context);
        field.or_absent("player_sessions", r.player_sessions);
      },
      [&](const EndSession& r) { field("allocation_id", r.id); },
      [&](const HoldSeats& r) {
        field("reservation_id", r.id)("seats", r.seats)("player_ids", r.player_ids)("context", r.context);
        field("ttl_ms", r.ttl)("owner_kind", r.owner_kind).or_null("owner_player_id", r.owner_player_id);
        field.or_absent("quick_join", r.is_quick_join).or_absent("player_sessions", r.player_sessions);
      },
      [&](const Release& r) { field("reservation_id", r.id).or_absent("owner_player_id", r.owner_player_id); },
      [&](const SetJoinable& r) { field("record", r.record); },
      [&](const SetConfig& r) { field("agent_config", r.agent_config); },
      [&](const Retire& r) { field("retiring", r.retiring).or_absent("exit", r.exit); },
      [&](const Recycle& r) { field.or_absent("only_if_idle", r.only_if_idle); },
      [&](const ConsoleCommand& r) { field("command", r.command); },
      [](GetStatus) {},
      [&](const DeleteArtifact& r) { field("artifact_id", r.id); },
      [&](const Select& r) {
        field("allocation_id", r.id).or_null("joins", r.joins);
        field("selector", r.selector.source)("actions", r.actions.source);
      },
      [&](const GetReceipt& r) { field("allocation_id", r.id); },
      [&](const Leave& r) { field("only_if_idle", r.only_if_idle)("reason", name_of(r.reason, kLeaveReasons)); },
      [&](const GameExited& r) {
        field("exit_code", r.status.code).or_absent("oom", r.status.ran_out_of_memory)("last_lines", r.last_lines);
        if (r.status.ended_at != kNever) field("at", r.status.ended_at);
      },
  };
  std::visit(write_fields, request);
  return std::move(field.object);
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
