// How a node answers its controller's requests.

#include <algorithm>

#include "base/text.h"
#include "node/core/node_link.h"
#include "wire/match_config.h"

namespace fleet::node {

namespace {

constexpr std::array<std::string_view, 3> kUpdateModes = {"update", "verify", "reinstall"};

// The value, or the refusal of a request that does not fit its shape.
template <typename Read>
auto read_request(const Json& frame, Read read) {
  auto value = read_json(frame, read);
  if (!value && value.error().code.empty()) value = Error{value.error().message, "invalid_request"};
  return value;
}

std::string read_command(const Field& field) {
  std::string command = field.text(1, 500);
  if (trim(command).empty() || wire::has_control_character(command, "\t\n")) {
    field.fail("must not be blank, or hold a control character but tabs and line breaks");
  }
  return command;
}

// In the plugin's words.
Json read_question(const Field& frame) {
  wire::read_launch_id(frame);
  const Json& type = frame["type"].json();
  if (type == "console_command") return {{"type", "exec"}, {"command", read_command(frame["command"])}};
  if (type == "restore_round") return {{"type", type}, {"round", frame["round"].integer(1, 1000)}};
  return {{"type", type}};
}

// It becomes an argument of the operator's command, so it must not look like a flag.
std::pair<std::string, bool> read_image_switch(const Field& frame) {
  const std::string& image = frame["image"].json().text();
  if (!wire::is_image_name(image)) frame["image"].fail("must be an image's reference");
  return {image, frame["pull"].boolean()};
}

}  // namespace

std::string_view NodeLink::maintenance() const { return install_.is_updating() ? "cs2_update" : images_.operation(); }

Result<> NodeLink::may_begin_maintenance() const {
  return maintenance().empty() ? Result<>() : Error{cat(maintenance(), " is running"), "maintenance_running"};
}

Result<> NodeLink::may_update_install() const {
  if (Result<> allowed = may_begin_maintenance(); !allowed) return allowed;
  return slots_.state().occupants.empty() ? Result<>()
                                          : Error{"the game is updated only while every slot is idle", "slots_held"};
}

Result<> NodeLink::admit(const wire::StartRequest& start_request) {
  if (Result<> allowed = may_begin_maintenance(); !allowed) return allowed;
  report_status();  // The disk may have filled, or have been cleared.
  if (const std::string why = machine_.status().unavailable; !why.empty()) return Error{why, "node_unavailable"};
  return start_request.launch ? install_.admit_launch() : Result<>();
}

void NodeLink::answer(const Json& frame, const Respond& respond) {
  const Respond bounded = [this, respond](const wire::Reply& reply) {
    respond(reply ? reply : Error{wire::as_detail(slots_.redacted(reply.error().message)), reply.error().code});
  };
  const std::string& type = frame["type"].text();
  if (std::ranges::count(kRequests, type) == 0) {
    return respond(Error{"this node does not know that request", "unsupported_request"});
  }
  if (type == "start_server") return start_server(frame, bounded);
  if (type == "stop_server") return stop_server(frame, bounded);
  if (type == "set_config") return set_config(frame, bounded);
  if (type == "delete_demo") return delete_demo(frame, bounded);
  if (type == "reserve_slot") return bounded(reserve_slot(frame));
  if (type == "update_cs2") return bounded(update_install(frame));
  if (type == "update_cs2_image" || type == "update_agent") return bounded(switch_image(frame));
  if (type == "keep_builds") return bounded(keep_builds(frame));
  ask_game(frame, bounded);
}

void NodeLink::start_server(const Json& frame, const Respond& respond) {
  auto start_request = read_request(frame, wire::read_start_request);
  if (!start_request) return respond(start_request.error());
  std::optional<Run> run;
  if (const auto& launch = start_request->launch) {
    run = host_.new_run();
    if (!run) return respond(Error{"the node's config has no launch.command", "cs2_not_installed"});
    run->match_id = launch->match_id;
    run->map_name = launch->map_name;
    run->idle_limit = launch->idle_limit;
    if (!run->has_plugin) run->commands = launch->commands;
  }
  slots_.start(*start_request, std::move(run), [respond, id = start_request->id](const Result<std::string>& slot) {
    respond(slot ? wire::Reply(Json{{"allocation_id", id}, {"slot_id", *slot}}) : slot.error());
  });
}

void NodeLink::stop_server(const Json& frame, const Respond& respond) {
  const auto id = read_request(frame, wire::read_launch_id);
  if (!id) return respond(id.error());
  // An agent cannot see who is on a plugin's game, so a run is stopped only in so many words.
  const bool when_idle = frame["fleet"]["when_idle"].is_true();
  if (when_idle && game(*id) != nullptr) {
    return respond(Error{"when_idle is for a deployment's server", "invalid_request"});
  }
  slots_.stop(*id, when_idle ? Stop::when_idle : Stop::now, [respond, id](const Result<>& stopped) {
    respond(stopped ? wire::Reply(Json{{"allocation_id", *id}}) : stopped.error());
  });
}

void NodeLink::set_config(const Json& frame, const Respond& respond) {
  const Config before = slots_.config();
  const auto config = read_request(frame, [&](const Field& top) {
    if (!top["config"]) top["config"].fail("is required");
    return read_edit(top["config"], before, Author::controller);
  });
  if (!config) return respond(config.error());
  const Result<> applied = slots_.configure(*config, [&] {
    outbox_.resize(config->slots.size());
    for (const SlotConfig& slot : before.slots) {
      const SlotConfig* now = config->find(slot.id);
      if (now == nullptr) outbox_.withdraw(Outbox::Lane::statuses, slot.id);
      if (now == nullptr || now->token != slot.token) reported_slots_.erase(slot.id);
    }
    respond(describe(*config, host_.sha256));
  });
  if (!applied) return respond(applied.error());
  upkeep_changed();
  if (config->controller == before.controller) return;
  host_.note({Level::info, "the controller has moved this node to " + config->controller.url_of("").origin()});
  dialler_.move();
}

void NodeLink::ask_game(const Json& frame, const Respond& respond) {
  const auto question = read_request(frame, read_question);
  if (!question) return respond(question.error());
  const wire::LaunchId id(frame["allocation_id"].text());
  if (slots_.find(id) == nullptr) return respond(Error{"no server has that id", "unknown_allocation"});
  if (game(id) == nullptr) return respond(Error{"a deployment's server answers to Discovery itself", "plugin_offline"});
  game(id)->ask(*question, [respond, id, round = (*question)["round"]](const wire::Reply& reply) {
    if (!reply) return respond(reply);
    Json data = Json(*reply).set("allocation_id", id);
    respond(round.is_null() ? data : data.set("round", round));
  });
}

void NodeLink::delete_demo(const Json& frame, const Respond& respond) const {
  const auto slot = read_request(frame, [](const Field& top) {
    if (!wire::is_demo_name(top["file_name"].json().text())) top["file_name"].fail("must be a demo's name");
    return wire::read_slot_id(top["slot_id"]);
  });
  if (!slot) return respond(slot.error());
  const auto first = demos_.lower_bound(*slot + "/");
  if (slots_.config().find(*slot) == nullptr && (first == demos_.end() || first->second["slot_id"] != *slot)) {
    return respond(Error{cat("there is no slot ", *slot), "unknown_slot"});
  }
  host_.delete_demo(*slot, frame["file_name"].text(), respond);
}

wire::Reply NodeLink::reserve_slot(const Json& frame) {
  const auto slot = read_request(frame, [](const Field& top) { return wire::read_slot_id(top["slot_id"]); });
  const Result<> reserved = slot ? slots_.reserve(*slot) : slot.error();
  return reserved ? wire::Reply(Json{{"slot_id", *slot}}) : reserved.error();
}

wire::Reply NodeLink::update_install(const Json& frame) {
  const auto mode = read_request(frame, [](const Field& top) { return top["mode"].choice<size_t>(kUpdateModes); });
  const auto id = mode ? install_.update(std::string(kUpdateModes[*mode])) : mode.error();
  return id ? wire::Reply(Json{{"update_id", *id}}) : id.error();
}

wire::Reply NodeLink::switch_image(const Json& frame) {
  const auto wanted = read_request(frame, read_image_switch);
  if (!wanted) return wanted.error();
  const auto& [image, pulls] = *wanted;
  return frame["type"] == "update_agent" ? images_.switch_programs(image, pulls) : images_.switch_game(image, pulls);
}

wire::Reply NodeLink::keep_builds(const Json& frame) {
  constexpr size_t kMaxBuilds = 4096;
  const auto hashes = read_request(frame, [](const Field& top) {
    if (!top["sha256"]) top["sha256"].fail("is required");
    return top["sha256"].texts(kMaxBuilds, kMaxIdLength);
  });
  if (!hashes) return hashes.error();
  slots_.want_builds({hashes->begin(), hashes->end()});
  return {};
}

}  // namespace fleet::node
