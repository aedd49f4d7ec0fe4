// How a node answers its controller's requests about its own game.

#include "node/ankor/core/extension.h"
#include "wire/match_config.h"

namespace fleet::node::ankor {

namespace {

constexpr std::array<std::string_view, 3> kUpdateModes = {"update", "verify", "reinstall"};

std::string read_command(const Field& field) {
  std::string command = field.text(1, 500);
  if (trim(command).empty() || wire::has_control_character(command, "\t\n")) {
    field.fail("must not be blank, or hold a control character but tabs and line breaks");
  }
  return command;
}

// Translates a controller's request into the plugin's frame.
Json read_plugin_request(const Field& frame) {
  wire::read_launch_id(frame);
  const Json& type = frame["type"].json();
  if (type == "console_command") return {{"type", "exec"}, {"command", read_command(frame["command"])}};
  if (type == "restore_round") return {{"type", type}, {"round", frame["round"].integer(1, 1000)}};
  return {{"type", type}};
}

// The image becomes an argument of the operator's command, so it must not look like a flag.
std::pair<std::string, bool> read_image_switch(const Field& frame) {
  const std::string& image = frame["image"].json().text();
  if (!wire::is_image_name(image)) frame["image"].fail("must be an image's reference");
  return {image, frame["pull"].boolean()};
}

}  // namespace

void Extension::answer(const Json& frame, const Respond& respond) {
  const std::string& type = frame["type"].text();
  if (type == "delete_demo") return delete_demo(frame, respond);
  if (type == "update_cs2") return respond(update_install(frame));
  if (type == "update_cs2_image" || type == "update_agent") return respond(switch_image(frame));
  ask_game(frame, respond);
}

void Extension::ask_game(const Json& frame, const Respond& respond) {
  const auto asked = read_request(frame, read_plugin_request);
  if (!asked) return respond(asked.error());
  const wire::LaunchId id(frame["allocation_id"].text());
  if (link_.slots().find(id) == nullptr) return respond(Error{"no server has that id", "unknown_allocation"});
  if (game(id) == nullptr) return respond(Error{"a deployment's server answers to Discovery itself", "plugin_offline"});
  game(id)->ask(*asked, [respond, id, round = (*asked)["round"]](const wire::Reply& reply) {
    if (!reply) return respond(reply);
    Json data = Json(*reply).set("allocation_id", id);
    respond(round.is_null() ? data : data.set("round", round));
  });
}

void Extension::delete_demo(const Json& frame, const Respond& respond) const {
  const auto slot = read_request(frame, [](const Field& top) {
    if (!wire::is_demo_name(top["file_name"].json().text())) top["file_name"].fail("must be a demo's name");
    return wire::read_slot_id(top["slot_id"]);
  });
  if (!slot) return respond(slot.error());
  const auto first = demos_.lower_bound(*slot + "/");
  if (link_.slots().config().find(*slot) == nullptr && (first == demos_.end() || first->second["slot_id"] != *slot)) {
    return respond(Error{cat("there is no slot ", *slot), "unknown_slot"});
  }
  host_.delete_demo(*slot, frame["file_name"].text(), respond);
}

wire::Reply Extension::update_install(const Json& frame) {
  const auto mode = read_request(frame, [](const Field& top) { return top["mode"].choice<size_t>(kUpdateModes); });
  const auto id = mode ? install_.update(std::string(kUpdateModes[*mode])) : mode.error();
  return id ? wire::Reply(Json{{"update_id", *id}}) : id.error();
}

wire::Reply Extension::switch_image(const Json& frame) {
  const auto wanted = read_request(frame, read_image_switch);
  if (!wanted) return wanted.error();
  const auto& [image, pulls] = *wanted;
  return frame["type"] == "update_agent" ? images_.switch_programs(image, pulls) : images_.switch_game(image, pulls);
}

}  // namespace fleet::node::ankor
