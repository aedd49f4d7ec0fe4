#include "wire/node.h"

#include <algorithm>

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::wire {

namespace {

// The bound is 512 UTF-16 units, of which a character may take two.
constexpr size_t kMaxDetailCharacters = 512;

std::string read_slot_id(const Field& field) { return field["slot_id"].text(1, 32); }

}  // namespace

bool is_uuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-vxxx-yxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kShape, [](char c, char kind) {
    const std::string_view allowed = kind == 'x'   ? "0123456789abcdef"
                                     : kind == 'v' ? "12345678"
                                     : kind == 'y' ? "89ab"
                                                   : "-";
    return allowed.find(c) != std::string_view::npos;
  });
}

std::string as_detail(std::string_view text) {
  const bool has_wide = std::ranges::any_of(text, [](unsigned char c) { return c >= 0xF0; });
  return printable(text, Colours::remove, kMaxDetailCharacters / (has_wide ? 2 : 1));
}

Json to_json(const Role& role) {
  return {{"server_id", role.server}, {"deployment", role.deployment}, {"revision", role.revision}};
}

Role read_role(const Field& field) {
  return {ServerId(field["server_id"].text_or("", 0, kMaxLabelLength)),
          field["deployment"].text_or("", 0, kMaxLabelLength), field["revision"].integer_or(0, 0, INT32_MAX)};
}

LaunchId read_launch_id(const Field& frame) {
  const std::string& id = frame["allocation_id"].json().text();
  if (!is_uuid(id)) frame["allocation_id"].fail("must be a UUID in lower case");
  return LaunchId(id);
}

Json to_json(const Order& order) {
  return {{"type", "start_server"},
          {"allocation_id", order.id},
          {"launch", nullptr},
          {"fleet", to_json(order.role).add("token", order.token).add("recipe", to_json(order.recipe))}};
}

Order read_order(const Field& frame) {
  const Field ours = frame["fleet"];
  Order order{read_launch_id(frame), read_role(ours), read_recipe(ours["recipe"]),
              ours["token"].text(1, kMaxLabelLength)};
  if (!is_plain_name(order.role.deployment)) ours["deployment"].fail(kPlainNameRule);
  if (order.role.server.empty()) ours["server_id"].fail("is required");
  return order;
}

Json stop_when_idle(const LaunchId& id) {
  return {{"type", "stop_server"}, {"allocation_id", id}, {"fleet", {{"when_idle", true}}}};
}

Json to_json(const SlotStatus& slot) {
  return {{"slot_id", slot.id},
          {"state", name_of(slot.state, kSlotStates)},
          {"allocation_id", Json::or_null(slot.launch.str())},
          {"match_id", nullptr},
          {"plugin_online", false},
          {"gslt_state", "unchecked"},
          {"reserved", slot.reserved},
          {"server_steam_id", nullptr},
          {"fleet", slot.launch.empty() ? Json() : to_json(slot.role).add("leaving", slot.leaving)}};
}

SlotStatus read_slot_status(const Field& field) {
  SlotStatus slot{.id = read_slot_id(field),
                  .state = field["state"].choice<SlotState>(kSlotStates),
                  .reserved = field["reserved"].boolean_or(false),
                  .role = read_role(field["fleet"]),
                  .leaving = field["fleet"]["leaving"].boolean_or(false)};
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
      .slot = read_slot_id(field),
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
  const Json unavailable{{"code", "disk_space"}, {"operation", nullptr}, {"detail", status.unavailable}};
  return {{"unavailable", status.unavailable.empty() ? Json() : unavailable},
          {"fleet", {{"downloads", status.downloads}}}};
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
  return status;
}

Json to_json(const NodeHello& hello) {
  Json frame = to_json(hello.status);
  Json ours = frame["fleet"];
  ours.merge({{"node_id", hello.id},
              {"instance_id", hello.instance_id},
              {"version", hello.version},
              {"location", Json::or_null(hello.location)},
              {"address", Json::or_null(hello.address)}});
  frame.set("fleet", std::move(ours));
  frame.add("slot_status", Json::array_of(hello.slots, [](const SlotStatus& slot) { return to_json(slot); }));
  return frame.add("server_exits", Json::array_of(hello.exits, [](const LaunchExit& exit) { return to_json(exit); }));
}

NodeHello read_node_hello(const Field& frame) {
  const Field ours = frame["fleet"];
  NodeHello hello{.id = NodeId(ours["node_id"].text(1, kMaxLabelLength)),
                  .instance_id = ours["instance_id"].text(1, kMaxIdLength),
                  .version = ours["version"].text_or("", 0, kMaxIdLength),
                  .location = ours["location"].text_or("", 0, kMaxIdLength),
                  .address = ours["address"].text_or("", 0, kMaxLabelLength),
                  .status = read_node_status(frame)};
  for (const Field& slot : frame["slot_status"].items(kMaxSlots)) hello.slots.push_back(read_slot_status(slot));
  for (const Field& exit : frame["server_exits"].items(kMaxOfflineExits)) hello.exits.push_back(read_launch_exit(exit));
  return hello;
}

}  // namespace fleet::wire
