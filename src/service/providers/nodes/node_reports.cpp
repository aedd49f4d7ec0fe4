#include "service/providers/nodes/node_reports.h"

#include <algorithm>

#include "base/text.h"
#include "service/providers/nodes/game_runs.h"

namespace fleet::nodes {

namespace {

Json within(size_t bytes, const Json& part) { return part.dump().size() <= bytes ? part : Json(); }

std::string demo_key(const Json& demo) { return cat(demo["slot_id"].text(), "/", demo["file_name"].text()); }

Json score_in(const Json& frame) {
  return encode(GameScore{frame["team1_score"].integer(), frame["team2_score"].integer()});
}

Json phase_in(const Json& frame) { return Json::or_null(printable(frame["phase"].text(), Colours::remove, 32)); }

}  // namespace

NodeReports::NodeReports(const wire::NodeHello& hello, const Json& frame, planner::NodeRecord socket)
    : record_(std::move(socket)), own_address_(hello.address.empty() ? record_.address : hello.address) {
  record_.identity = hello.identity;
  record_.instance_id = hello.instance_id;
  record_.version = hello.version;
  record_.location = hello.location;
  record_.status = hello.status;
  for (const char* name : {"agent", "host", "cs2", "unavailable", "agent_update", "event_backlog"}) {
    keep(name, frame[name]);
  }
  keep("update_progress", {});
  take_config(frame["config"]);
  for (const wire::SlotStatus& slot : hello.slots) {
    std::ignore = take_slot(slot, frame["slot_status"].find("slot_id", slot.id));
  }
  for (const wire::SlotStatus& slot : hello.former_slots) std::ignore = take_slot(slot, to_json(slot));
  for (const Json& demo : frame["demos"].items()) take_demo(demo);
  changes_.exits = hello.exits;
}

void NodeReports::keep(const char* name, const Json& part) { parts_.set(name, within(kMaxPartBytes, part)); }

Result<> NodeReports::take(const Json& frame) {
  const std::string& type = frame["type"].text();
  if (type == "slot_status") {
    const auto slot = read_json(frame, wire::read_slot_status);
    return slot ? take_slot(*slot, frame.without("type")) : slot.error();
  }
  if (type == "node_status") {
    const auto status = read_json(frame, wire::read_node_status);
    if (!status) return status.error();
    has_changes_ |= std::exchange(record_.status, *status) != *status;
    for (const char* name : {"cs2", "unavailable", "agent_update"}) keep(name, frame[name]);
  } else if (type == "server_exited") {
    const auto exit = read_json(frame, wire::read_launch_exit);
    if (!exit) return exit.error();
    take_exit(*exit);
  } else if (type == "event_backlog") {
    keep("event_backlog", frame.without("type"));
  } else if (type == "cs2_update_progress") {
    keep("update_progress", frame.without("type"));
  } else if (type == "demo") {
    take_demo(frame.without("type"));
  } else if (type == "demo_progress") {
    if (const auto demo = demos_.find(demo_key(frame)); demo != demos_.end()) {
      demo->second.set("sent_bytes", frame["sent_bytes"].integer());
    }
  } else if (type == "demo_removed") {
    demos_.erase(demo_key(frame));
  } else {
    take_relay(frame);
  }
  return {};
}

Result<> NodeReports::take_slot(const wire::SlotStatus& status, const Json& frame) {
  if (slots_.size() >= planner::NodeRecord::kMaxSlots && !slots_.contains(status.id)) {
    return Error{cat("it has more than ", planner::NodeRecord::kMaxSlots, " slots")};
  }
  const wire::SlotStatus before = std::exchange(slots_[status.id], {status, within(kMaxItemBytes, frame)}).status;
  const auto has_plugin = [](const wire::SlotStatus& slot) {
    return slot.state == wire::SlotState::running && slot.plugin_online;
  };
  if (status.holds_run() && has_plugin(status) && !has_plugin(before)) new_matches_.push_back(status.launch);
  if (status.holds_run() && status.launch != before.launch) restate(status);
  count_slots();
  return {};
}

void NodeReports::take_exit(const wire::LaunchExit& exit) {
  // With its end, or its slot would seem to hold a stray.
  if (const auto slot = slots_.find(exit.slot); slot != slots_.end() && slot->second.status.launch == exit.launch) {
    slot->second.status = {exit.slot};
  }
  if (changes_.exits.size() < kMaxUnwrittenExits) changes_.exits.push_back(exit);
  count_slots();
}

void NodeReports::take_config(const Json& config) {
  keep("config", config);
  const std::string& pinned = config["pinned_ip"].text();
  record_.address = is_word(pinned, ".", 7, 15) ? pinned : own_address_;
  std::erase_if(slots_, [&](const auto& entry) {
    return entry.second.status.state == wire::SlotState::idle && config["slots"].find("id", entry.first).is_null();
  });
  count_slots();
}

void NodeReports::count_slots() {
  record_.capacity = 0;
  record_.occupied.clear();
  for (const auto& [id, slot] : slots_) {
    if (!slot.status.reserved) ++record_.capacity;
    if (slot.status.state != wire::SlotState::idle) record_.occupied[id] = slot.status;
  }
  has_changes_ = true;
}

void NodeReports::take_demo(const Json& demo) {
  const std::string key = demo_key(demo);
  const bool has_room = demos_.size() < kMaxListedDemos || demos_.contains(key);
  if (has_room && demo.dump().size() <= kMaxItemBytes) demos_[key] = demo;
}

void NodeReports::take_relay(const Json& frame) {
  const wire::LaunchId id(frame["allocation_id"].text());
  if (frame["type"] == "phase_change") note_run(id, {{"phase", phase_in(frame)}});
  if (frame["type"] == "score") note_run(id, {{"score", score_in(frame)}});
  if (frame["type"] == "backup") note_run(id, {{"backup", frame["backup"]}});
}

void NodeReports::take_match(const wire::LaunchId& id, const Json& match) {
  if (!match.is_null()) note_run(id, {{"phase", phase_in(match)}, {"score", score_in(match)}});
}

// A match's last words may come after its exit, so the slots do not say which ids will do.
void NodeReports::note_run(const wire::LaunchId& id, const Json& fields) {
  const bool has_room = changes_.runs.size() < 2 * planner::NodeRecord::kMaxSlots || changes_.runs.contains(id);
  if (!wire::is_uuid(id.str()) || !has_room) return;
  changes_.runs[id].merge(fields);
  has_changes_ = true;
}

void NodeReports::restate(const wire::SlotStatus& slot) {
  const Json& ports = parts_["config"]["slots"].find("id", slot.id);
  note_run(slot.launch, {{"matchId", Json::or_null(slot.match_id)},
                         {"slotId", slot.id},
                         {"address", record_.address},
                         {"port", whole_number(ports["port"])},
                         {"tvPort", whole_number(ports["tv_port"])}});
}

void NodeReports::set_silent_since(Time since) {
  record_.hung_up_at = since;
  has_changes_ = true;
}

void NodeReports::restate_runs() {
  for (const auto& [id, slot] : slots_) {
    if (slot.status.holds_run()) note_run(slot.status.launch, {{"slotId", id}});
  }
}

std::optional<NodeReports::Changes> NodeReports::take_changes() {
  if (!has_changes_) return std::nullopt;
  has_changes_ = false;
  return std::exchange(changes_, {});
}

void NodeReports::put_back(Changes changes) {
  for (const auto& [id, later] : changes_.runs) changes.runs[id].merge(later);
  changes.exits.insert(changes.exits.end(), changes_.exits.begin(), changes_.exits.end());
  changes.exits.resize(std::min(changes.exits.size(), kMaxUnwrittenExits));
  changes_ = std::move(changes);
  has_changes_ = true;
}

Json NodeReports::describe() const {
  return Json(parts_)
      .add("slot_status", Json::array_of(slots_, [](const auto& entry) { return entry.second.frame; }))
      .add("demos", Json::array_of(demos_, [](const auto& entry) { return entry.second; }));
}

}  // namespace fleet::nodes
