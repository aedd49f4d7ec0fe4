#include "node/ankor/core/extension.h"

#include <algorithm>

#include "wire/match_config.h"
#include "wire/reports.h"

namespace fleet::node::ankor {

using Lane = Outbox::Lane;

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

Extension::Extension(Scheduler& scheduler, NodeLink& link, JobRunner& job_runner, Journal& journal, Host host,
                     uint64_t seed)
    : link_(link),
      host_(std::move(host)),
      game_context_{.scheduler = scheduler,
                    .slots = link.slots(),
                    .journal = journal,
                    .relay = [this](const Json& frame) { relay(frame); },
                    .note = host_.note},
      install_(scheduler, job_runner,
               {.updates_itself = [this] { return link_.slots().config().auto_update; },
                .may_update = [this] { return may_update_install(); },
                .changed = [this] { upkeep_changed(); },
                .progress = [this](const Json& frame) { link_.outbox().put(Lane::update_progress, "", frame); },
                .note = host_.note},
               seed),
      images_(scheduler, job_runner, host_.images,
              {.may_switch = [this] { return may_begin_maintenance(); },
               .changed = [this] { upkeep_changed(); },
               .note = host_.note},
              seed + 1) {
  for (const auto& [slot, occupant] : link.slots().state().occupants) {
    if (occupant.run) games_.try_emplace(occupant.id, game_context_, occupant, true);
  }
}

// The first hello waits to say which build is installed.
void Extension::start(const Task& ready_for_hello) {
  images_.start();
  install_.start(ready_for_hello);
}

void Extension::stop() {
  for (auto& [id, game] : games_) game.hang_up(MessageSocket::going_away);
}

Json Extension::hello_fields(const wire::NodeHello& identity) const {
  return {{"agent",
           {{"version", identity.version}, {"image", images_.programs()}, {"image_id", "sha256:" + host_.binary_hash}}},
          {"host", host_.machine_description},
          {"public_ip", is_ipv4(identity.address) ? Json(identity.address) : Json()},
          {"country", nullptr},
          {"demos", newest_demos()},
          {"event_backlog", backlog_}};
}

Json Extension::status_fields() const {
  return {{"cs2", install_.describe().merge(images_.describe_game())}, {"agent_update", images_.describe_programs()}};
}

std::optional<Maintenance> Extension::maintenance() const {
  if (install_.is_updating()) return Maintenance{"cs2_update", "the node is updating its game"};
  if (images_.is_switching_programs()) return Maintenance{"agent_update", "the node is updating itself"};
  if (images_.is_switching_game()) return Maintenance{"cs2_image_update", "the node is updating its game"};
  return std::nullopt;
}

Result<> Extension::may_begin_maintenance() const {
  if (const auto running = maintenance()) return running->refusal();
  return {};
}

Result<> Extension::may_update_install() const {
  if (Result<> allowed = may_begin_maintenance(); !allowed) return allowed;
  if (link_.slots().state().occupants.empty()) return {};
  return Error{"the game is updated only while every slot is idle", "slots_held"};
}

void Extension::consider_update() {
  update_check_.after(0ms, [this] { install_.update_if_due(); });
}

void Extension::upkeep_changed() {
  consider_update();
  link_.announce_change();
}

void Extension::notice(const Json& frame) {
  if (frame["type"] == "check_cs2_build") install_.check_latest();
}

Result<RunRecord> Extension::prepare_run(const wire::GameLaunch& launch) {
  std::optional<RunRecord> run = host_.new_run();
  if (!run) return Error{"the node's config has no launch.command", "cs2_not_installed"};
  run->match_id = launch.match_id;
  run->map_name = launch.map_name;
  run->idle_limit = launch.idle_limit;
  if (!run->has_plugin) run->commands = launch.commands;
  return std::move(*run);
}

void Extension::run_launched(const SlotOccupant& occupant) {
  games_.try_emplace(occupant.id, game_context_, occupant, false);
}

GameRun* Extension::game(const wire::LaunchId& id) {
  const auto found = games_.find(id);
  return found == games_.end() ? nullptr : &found->second;
}

void Extension::exited(const wire::LaunchExit& exit) {
  if (GameRun* ended = game(exit.launch)) {
    ended->end([this, id = exit.launch] {
      game_context_.journal.close(id);
      games_.erase(id);
    });
  }
  host_.exited(exit.launch);
  consider_update();
}

Json Extension::newest_demos() const {
  std::vector<const Json*> all;
  for (const auto& [key, demo] : demos_) all.push_back(&demo);
  std::ranges::sort(all, std::greater(), [](const Json* demo) { return (*demo)["modified_at"].integer(); });
  all.resize(std::min(all.size(), kDemosInHello));
  return Json::array_of(all, [](const Json* demo) { return *demo; });
}

void Extension::relay(const Json& frame) {
  const std::string key = cat(frame["allocation_id"].text(), "/", frame["type"].text());
  if (frame.dump().size() > wire::kMaxFrameToDiscovery) {
    return host_.note({Level::warn, cat("dropping ", key, ", which is over the 960 KiB that a controller takes")});
  }
  if (link_.dialler().online()) link_.outbox().put(Lane::relays, key, frame);
}

void Extension::report_demo(const Json& frame) {
  if (frame["type"] == "demo_progress") return link_.outbox().put(Lane::demo_progress, "", frame);
  const std::string key = cat(frame["slot_id"].text(), "/", frame["file_name"].text());
  demos_.erase(key);
  if (frame["type"] == "demo") demos_[key] = frame.without("type");
  link_.outbox().put(Lane::lists, key, frame);
}

void Extension::report_backlog(const Json& backlog) {
  backlog_ = backlog;
  link_.outbox().put(Lane::lists, "event_backlog", Json{{"type", "event_backlog"}}.merge(backlog));
}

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
