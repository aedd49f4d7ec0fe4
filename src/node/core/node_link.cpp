// What a node reports. Requests are in node_requests.cpp.

#include "node/core/node_link.h"

#include <algorithm>

#include "base/text.h"
#include "node/core/addresses.h"
#include "wire/reports.h"

namespace fleet::node {

using Lane = Outbox::Lane;

NodeLink::NodeLink(Scheduler& scheduler, Machine& machine, JobRunner& job_runner, Journal& journal, State earlier,
                   Host host, uint64_t seed)
    : scheduler_(scheduler),
      machine_(machine),
      host_(std::move(host)),
      dialler_(scheduler, kPolicy,
               {.dial = host_.dial,
                .note = host_.note,
                .hello = [this] { return hello(); },
                .welcomed = [this](const Json&) { welcome(); },
                .request = [this](const Json& frame, const Respond& respond) { answer(frame, respond); },
                .notice =
                    [this](const Json& frame) {
                      frame["type"] == "check_cs2_build" ? install_.check_latest() : host_.lease(frame);
                    },
                .gave_up = host_.gave_up},
               seed),
      outbox_(scheduler, dialler_,
              [this](const std::string& id) {
                unreceipted_exits_.emplace(id);
                receipt_.at(receipt_asked_at_ + kReceiptGap, [this] { ask_for_receipt(); });
              }),
      slots_(scheduler, machine, host_.config, host_.spare_ports, std::move(earlier),
             {.admit = [this](const wire::StartRequest& start_request) { return admit(start_request); },
              .launched =
                  [this](const SlotOccupant& occupant) {
                    if (occupant.run) games_.try_emplace(occupant.id, game_context_, occupant, false);
                  },
              .changed = [this](const std::string& slot) { slot_changed(slot); },
              .exited = [this](const wire::LaunchExit& exit) { exited(exit); },
              .note = host_.note}),
      game_context_{scheduler, slots_, journal, [this](const Json& frame) { relay(frame); }, host_.note},
      install_(scheduler, job_runner,
               {.updates_itself = [this] { return slots_.config().auto_update; },
                .may_update = [this] { return may_update_install(); },
                .changed = [this] { upkeep_changed(); },
                .progress = [this](const Json& frame) { outbox_.put(Lane::update_progress, "", frame); },
                .note = host_.note},
               seed + 1),
      images_(scheduler, job_runner, host_.images,
              {[this] { return may_begin_maintenance(); }, [this] { upkeep_changed(); }, host_.note}, seed + 2),
      first_dial_(scheduler),
      review_(scheduler),
      backlog_{{"servers", Json::array()}, {"server_count", 0}, {"event_count", 0}, {"reason", nullptr}},
      receipt_(scheduler) {
  for (const auto& [slot, occupant] : slots_.state().occupants) {
    if (occupant.run) games_.try_emplace(occupant.id, game_context_, occupant, true);
  }
}

void NodeLink::start() {
  const Task dial = [this] { dialler_.start(); };
  first_dial_.after(kVersionTimeout, dial);
  images_.start();
  install_.start([this, dial] {
    if (first_dial_.armed()) first_dial_.after(0ms, dial);
  });
}

void NodeLink::stop(const std::string& signal, Task gone) {
  first_dial_.cancel();
  if (receipt_.armed()) ask_for_receipt();
  dialler_.say_goodbye(signal, [this, gone = std::move(gone)] {
    for (auto& [id, game] : games_) game.hang_up(MessageSocket::going_away);
    gone();
  });
}

GameRun* NodeLink::game(const wire::LaunchId& id) {
  const auto found = games_.find(id);
  return found == games_.end() ? nullptr : &found->second;
}

wire::NodeStatus NodeLink::status() {
  wire::NodeStatus status = machine_.status();
  status.unavailable = wire::as_detail(status.unavailable);
  if (const std::string_view operation = maintenance(); !operation.empty()) {
    status.code = "maintenance";
    status.operation = operation;
    status.unavailable = operation == "agent_update" ? "the node is updating itself" : "the node is updating its game";
  }
  return status;
}

Json NodeLink::describe_upkeep() const {
  return {{"cs2", install_.describe().merge(images_.describe_game())}, {"agent_update", images_.describe_programs()}};
}

Json NodeLink::newest_demos() const {
  std::vector<const Json*> all;
  for (const auto& [key, demo] : demos_) all.push_back(&demo);
  std::ranges::sort(all, std::greater(), [](const Json* demo) { return (*demo)["modified_at"].integer(); });
  all.resize(std::min(all.size(), kDemosInHello));
  return Json::array_of(all, [](const Json* demo) { return *demo; });
}

Json NodeLink::hello() {
  const Config& config = slots_.config();
  outbox_.start_over(config.slots.size());
  wire::NodeHello hello = host_.identity;

  hello.status = status();
  reported_status_ = describe_upkeep().merge(to_json(hello.status));
  reported_slots_.clear();
  for (const SlotConfig& slot : config.slots) {
    reported_slots_[slot.id] = to_json(hello.slots.emplace_back(slots_.status(slot.id)));
  }
  for (const auto& [slot, occupant] : slots_.state().occupants) {
    if (config.find(slot) == nullptr && !occupant.run) hello.former_slots.push_back(slots_.status(slot));
  }
  exits_in_hello_.clear();
  unreceipted_exits_.clear();
  size_t bytes = 0;
  for (const wire::LaunchExit& exit : slots_.state().exits) {
    bytes += to_json(exit).dump().size();
    if (hello.exits.size() < wire::kMaxOfflineExits && bytes <= wire::kMaxFrameToDiscovery / 2) {
      hello.exits.push_back(exit);
      exits_in_hello_.insert(exit.launch);
    } else {
      report_exit(exit);
    }
  }
  return Json{
      {"type", "hello"},
      {"agent",
       {{"version", hello.version}, {"image", images_.programs()}, {"image_id", "sha256:" + host_.binary_hash}}},
      {"host", host_.description},
      {"public_ip", is_ipv4(host_.identity.address) ? Json(host_.identity.address) : Json()},
      {"country", nullptr},
      {"config", describe(config, host_.sha256)},
      {"demos", newest_demos()},
      {"event_backlog", backlog_}}
      .merge(describe_upkeep())
      .merge(to_json(hello));
}

void NodeLink::welcome() {
  slots_.exits_read(exits_in_hello_);
  outbox_.flush();
  host_.welcomed();
}

void NodeLink::exited(const wire::LaunchExit& exit) {
  report_exit(exit);
  if (GameRun* ended = game(exit.launch)) {
    ended->end([this, id = exit.launch] {
      game_context_.journal.close(id);
      games_.erase(id);
    });
  }
  host_.exited(exit);
  upkeep_changed();
}

void NodeLink::report_exit(const wire::LaunchExit& exit) {
  outbox_.put(Lane::exits, exit.launch.str(), Json{{"type", "server_exited"}}.merge(to_json(exit)));
}

// An exit that was written may still be lost with its socket, so it is kept until a pong shows that it was read.
void NodeLink::ask_for_receipt() {
  receipt_.cancel();
  receipt_asked_at_ = scheduler_.now();
  dialler_.when_read([this, ids = std::exchange(unreceipted_exits_, {})](bool was_read) {
    if (was_read) slots_.exits_read(ids);
  });
}

void NodeLink::slot_changed(const std::string& slot) {
  const Json status = to_json(slots_.status(slot));
  if (std::exchange(reported_slots_[slot], status) != status) {
    outbox_.put(Lane::statuses, slot, Json{{"type", "slot_status"}}.merge(status));
  }
  host_.changed();
}

void NodeLink::upkeep_changed() {
  report_status();
  review_.after(0ms, [this] { install_.update_if_due(); });
  host_.changed();
}

void NodeLink::report_status() {
  const Json now = describe_upkeep().merge(to_json(status()));
  if (std::exchange(reported_status_, now) != now) {
    outbox_.put(Lane::statuses, "", Json{{"type", "node_status"}}.merge(now));
  }
}

void NodeLink::relay(const Json& frame) {
  const std::string key = cat(frame["allocation_id"].text(), "/", frame["type"].text());
  if (frame.dump().size() > wire::kMaxFrameToDiscovery) {
    return host_.note({Level::warn, cat("dropping ", key, ", which is over the 960 KiB that a controller takes")});
  }
  if (dialler_.online()) outbox_.put(Lane::relays, key, frame);
}

void NodeLink::report_demo(const Json& frame) {
  if (frame["type"] == "demo_progress") return outbox_.put(Lane::demo_progress, "", frame);
  const std::string key = cat(frame["slot_id"].text(), "/", frame["file_name"].text());
  demos_.erase(key);
  if (frame["type"] == "demo") demos_[key] = frame.without("type");
  outbox_.put(Lane::lists, key, frame);
}

void NodeLink::report_backlog(const Json& backlog) {
  backlog_ = backlog;
  outbox_.put(Lane::lists, "event_backlog", Json{{"type", "event_backlog"}}.merge(backlog));
}

}  // namespace fleet::node
