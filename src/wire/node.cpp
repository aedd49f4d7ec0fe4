#include "wire/node.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"
#include "wire/reports.h"

namespace fleet::wire {

bool is_uuid(std::string_view text) {
  // RFC 9562's nil and max UUIDs have no version.
  if (text == "00000000-0000-0000-0000-000000000000" || text == "ffffffff-ffff-ffff-ffff-ffffffffffff") return true;
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-vxxx-yxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kShape, [](char c, char kind) {
    const std::string_view allowed = kind == 'x'   ? "0123456789abcdef"
                                     : kind == 'v' ? "12345678"
                                     : kind == 'y' ? "89ab"
                                                   : "-";
    return allowed.find(c) != std::string_view::npos;
  });
}

bool is_slot_id(std::string_view text) { return is_word(text, "_-", 1, 32); }
bool is_demo_name(std::string_view text) { return is_word(text, "._-", 5, 160) && text.ends_with(".dem"); }

bool is_image_name(std::string_view text) {
  return is_word(text, "._-/:@", 1, 255) && is_word(text.substr(0, 1), "", 1, 1);
}

bool speaks(std::string_view header, std::string_view version) {
  return header.starts_with(version.substr(0, version.find('.') + 1));
}

std::string as_detail(std::string_view text) { return printable_in_units(text, Colours::remove, 512); }

Json to_json(const Role& role) {
  Json json{{"server_id", role.server}, {"deployment", role.deployment}, {"revision", role.revision}};
  if (role.size != Size()) json.add("size", to_json(role.size));
  if (role.token_hash.empty()) return json;
  json.add("revision_made_at", role.revision_made_at).add("launched_at", role.launched_at);
  return json.add("token_sha256", role.token_hash);
}

Role read_role(const Field& field) {
  return {.server = ServerId(field["server_id"].text_or("", 0, kMaxLabelLength)),
          .deployment = field["deployment"].text_or("", 0, kMaxLabelLength),
          .revision = field["revision"].integer_or(0, 0, INT32_MAX),
          .revision_made_at = field["revision_made_at"] ? field["revision_made_at"].time() : Time(),
          .launched_at = field["launched_at"] ? field["launched_at"].time() : Time(),
          .token_hash = field["token_sha256"].text_or("", 0, kMaxLabelLength),
          .size = read_size(field["size"])};
}

std::string read_uuid(const Field& field) {
  if (!is_uuid(field.json().text())) field.fail("must be a UUID in lower case");
  return field.json().text();
}

std::string read_slot_id(const Field& field) {
  if (!is_slot_id(field.json().text())) field.fail("must be 1 to 32 characters from A-Z a-z 0-9 _ -");
  return field.json().text();
}

LaunchId read_launch_id(const Field& frame) { return LaunchId(read_uuid(frame["allocation_id"])); }

Json to_json(const StartRequest& start_request) {
  Json frame{{"type", "start_server"}, {"allocation_id", start_request.id}};
  if (start_request.launch) return frame.add("launch", start_request.launch->whole);
  Json ours = to_json(start_request.role);
  ours.add("token", start_request.token).add("recipe", to_json(start_request.server_template));
  return frame.add("launch", nullptr).add("fleet", std::move(ours));
}

StartRequest read_start_request(const Field& frame) {
  const Field ours = frame["fleet"];
  if (!ours) return {.id = read_launch_id(frame), .launch = read_game_launch(frame["launch"])};
  StartRequest start_request{.id = read_launch_id(frame),
                             .role = read_role(ours),
                             .server_template = read_server_template(ours["recipe"]),
                             .token = ours["token"].text(1, kMaxLabelLength)};
  if (!is_plain_name(start_request.role.deployment)) ours["deployment"].fail(kPlainNameRule);
  if (start_request.role.server.empty()) ours["server_id"].fail("is required");
  return start_request;
}

Json stop_when_idle(const LaunchId& id) {
  return {{"type", "stop_server"}, {"allocation_id", id}, {"fleet", {{"when_idle", true}}}};
}

Json deadline_fields(Time deadline, Time now) {
  return {{"deadline_in_ms", deadline == kNever ? Json() : Json(std::max(deadline - now, 0ms).count())}};
}

Time read_deadline(const Field& fields, Time now) {
  const auto wait = fields["deadline_in_ms"].optional_integer(0, Millis(2 * kLongestDeadline).count());
  return wait ? now + Millis(*wait) : kNever;
}

Json to_json(const SlotStatus& slot) {
  return {{"slot_id", slot.id},
          {"state", name_of(slot.state, kSlotStates)},
          {"allocation_id", Json::or_null(slot.launch.str())},
          {"match_id", Json::or_null(slot.match_id)},
          {"plugin_online", slot.plugin_online},
          {"gslt_state", slot.has_proven_token ? "ok" : "unchecked"},
          {"reserved", slot.reserved},
          {"server_steam_id", Json::or_null(slot.steam_id)},
          {"fleet", slot.launch.empty() ? Json() : to_json(slot.role).add("leaving", slot.leaving)}};
}

SlotStatus read_slot_status(const Field& field) {
  SlotStatus slot{.id = read_slot_id(field["slot_id"]),
                  .state = field["state"].choice<SlotState>(kSlotStates),
                  .reserved = field["reserved"].boolean_or(false),
                  .role = read_role(field["fleet"]),
                  .leaving = field["fleet"]["leaving"].boolean_or(false),
                  .match_id = field["match_id"] ? read_uuid(field["match_id"]) : "",
                  .plugin_online = field["plugin_online"].boolean_or(false)};
  if (slot.state != SlotState::idle) slot.launch = read_launch_id(field);
  return slot;
}

Json to_json(const LaunchExit& exit) {
  return {{"slot_id", exit.slot},
          {"allocation_id", exit.launch},
          {"reason", name_of(exit.reason, kLaunchEnds)},
          {"exit_code", exit.code},
          {"detail", Json::or_null(exit.detail)},
          {"fleet", {{"at", exit.at}, {"last_lines", exit.last_lines}}}};
}

LaunchExit read_launch_exit(const Field& field) {
  const auto* known = std::ranges::find(kLaunchEnds, field["reason"].json().text());
  LaunchExit exit{
      .slot = read_slot_id(field["slot_id"]),
      .launch = read_launch_id(field),
      .reason = known == kLaunchEnds.end() ? LaunchEnd::crashed : static_cast<LaunchEnd>(known - kLaunchEnds.begin()),
      .detail = as_detail(field["detail"].json().text()),
      .at = field["fleet"]["at"] ? field["fleet"]["at"].time() : Time()};
  if (const Field code = field["exit_code"]) exit.code = static_cast<int>(code.integer(INT32_MIN, INT32_MAX));
  for (const Field& line : field["fleet"]["last_lines"].items(kMaxLastLines)) {
    exit.last_lines.push_back(as_detail(line.json().text()));
  }
  return exit;
}

Json to_json(const NodeStatus& status) {
  const Json unavailable{
      {"code", status.code}, {"operation", Json::or_null(status.operation)}, {"detail", status.unavailable}};
  const auto describe = [](const Finisher& one) {
    return to_json(one.role)
        .add("since", one.since)
        .add("slot_id", Json::or_null(one.slot))
        .add("problem", Json::or_null(one.problem));
  };
  Json cannot_run = Json::object();
  for (const auto& [kind, why] : status.cannot_run) cannot_run.add(std::string(name_of(kind, Build::kKinds)), why);
  return {{"unavailable", status.unavailable.empty() ? Json() : unavailable},
          {"fleet",
           {{"downloads", status.downloads},
            {"slow_downloads", Json::Array(status.slow_downloads.begin(), status.slow_downloads.end())},
            {"finishing", Json::array_of(status.finishers, describe)},
            {"unsent", status.unsent},
            {"offer", status.offer ? to_json(*status.offer) : Json()},
            {"isolation", name_of(status.isolation, kIsolations)},
            {"cannot_run", cannot_run},
            {"spot", status.is_spot},
            {"spot_problem", Json::or_null(status.spot_problem)},
            {"reclaimed_at", encode(status.reclaimed_at)}}}};
}

NodeStatus read_node_status(const Field& frame) {
  NodeStatus status;
  if (const Field why = frame["unavailable"]) {
    const std::string detail = as_detail(why["detail"].json().text());
    status.unavailable = detail.empty() ? "it gives no reason" : detail;
  }
  for (const auto& [hash, words] : frame["fleet"]["downloads"].members(kMaxSlots, kMaxIdLength)) {
    status.downloads[hash] = as_detail(words.json().text());
  }
  for (const Field& hash : frame["fleet"]["slow_downloads"].items(kMaxSlots)) {
    status.slow_downloads.insert(hash.text(1, kMaxIdLength));
  }
  for (const Field& one : frame["fleet"]["finishing"].items(kMaxFinishers)) {
    status.finishers.push_back({read_role(one), one["since"].time(), one["slot_id"] ? read_slot_id(one["slot_id"]) : "",
                                as_detail(one["problem"].json().text())});
  }
  status.unsent = frame["fleet"]["unsent"].integer_or(0, 0, INT64_MAX);
  if (const Field offer = frame["fleet"]["offer"]) status.offer = read_size(offer);
  if (const Field isolation = frame["fleet"]["isolation"]) status.isolation = isolation.choice<Isolation>(kIsolations);
  status.is_spot = frame["fleet"]["spot"].boolean_or(false);
  status.spot_problem = as_detail(frame["fleet"]["spot_problem"].json().text());
  if (const Field at = frame["fleet"]["reclaimed_at"]) status.reclaimed_at = at.time();
  const Json& cannot_run = frame["fleet"]["cannot_run"].json();
  for (const Build::Kind kind : {Build::Kind::folder, Build::Kind::image}) {
    const std::string& why = cannot_run[name_of(kind, Build::kKinds)].text();
    if (!why.empty()) status.cannot_run[kind] = as_detail(why);
    if (cannot_run.is_null()) status.cannot_run[kind] = "its fleet-node is too old: upgrade it";
  }
  return status;
}

Json to_json(const NodeHello& hello) {
  Json frame = to_json(hello.status);
  frame.at("fleet").merge({{"node_id", hello.id},
                           {"instance_id", hello.instance_id},
                           {"version", hello.version},
                           {"location", Json::or_null(hello.location)},
                           {"address", Json::or_null(hello.address)},
                           {"former_slots", encode(hello.former_slots)},
                           {"identity", Json::or_null(hello.identity)},
                           {"last_node_id", Json::or_null(hello.last_id.str())},
                           {"store_id", Json::or_null(hello.store_id)}});
  return frame.add("slot_status", encode(hello.slots)).add("server_exits", encode(hello.exits));
}

NodeHello read_node_hello(const Field& frame) {
  const Field ours = frame["fleet"];
  NodeHello hello{.id = NodeId(ours["node_id"].text(1, kMaxLabelLength)),
                  .instance_id = ours["instance_id"].text(1, kMaxIdLength),
                  .version = ours["version"].text_or("", 0, kMaxIdLength),
                  .location = ours["location"].text_or("", 0, kMaxIdLength),
                  .address = ours["address"].text_or("", 0, kMaxLabelLength),
                  .status = read_node_status(frame),
                  .identity = ours["identity"].text_or("", 0, kMaxIdLength),
                  .last_id = NodeId(ours["last_node_id"].text_or("", 0, kMaxLabelLength)),
                  .store_id = ours["store_id"].text_or("", 0, kMaxIdLength)};
  for (const Field& slot : frame["slot_status"].items(kMaxSlots)) hello.slots.push_back(read_slot_status(slot));
  for (const Field& slot : ours["former_slots"].items(kMaxSlots)) hello.former_slots.push_back(read_slot_status(slot));
  for (const Field& exit : frame["server_exits"].items(kMaxOfflineExits)) hello.exits.push_back(read_launch_exit(exit));
  return hello;
}

Result<EventPost> read_event_post(std::string_view body) {
  // An event may be as deep as a plugin's frame allows, and lies two levels lower here.
  const auto document = Json::parse_envelope(body, {"frames.event"}, Json::kMaxEnvelopeDepth + 2);
  if (!document) return Error{"the body is not valid JSON: " + document.error().message};
  return read_json(*document, [](const Field& top) {
    EventPost post{read_launch_id(top)};
    for (const Field& frame : top["frames"].items(kMaxPostedEvents)) {
      const int64_t seq = frame["seq"].integer(0, kLastEventNumber);
      if (post.events.empty()) post.first = seq;
      if (seq != post.first + std::ssize(post.events)) frame["seq"].fail("must follow the one before it");
      post.events.push_back(frame["event"].json());
    }
    if (post.events.empty()) top["frames"].fail("must not be empty");
    return post;
  });
}

}  // namespace fleet::wire
