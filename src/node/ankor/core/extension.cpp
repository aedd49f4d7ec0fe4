#include "node/ankor/core/extension.h"

#include <algorithm>

#include "node/core/addresses.h"
#include "wire/reports.h"

namespace fleet::node::ankor {

using Lane = Outbox::Lane;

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
  link_.report_status();
}

int64_t Extension::unsent() const {
  const bool has_target = link_.slots().config().demo_upload.has_value();
  return (has_target ? std::ssize(demos_) : 0) + backlog_["event_count"].integer();
}

void Extension::report_backlog(const Json& backlog) {
  backlog_ = backlog;
  link_.outbox().put(Lane::lists, "event_backlog", Json{{"type", "event_backlog"}}.merge(backlog));
  link_.report_status();
}

}  // namespace fleet::node::ankor
