#include "node/core/slots.h"

#include <algorithm>
#include <cassert>
#include <numeric>

#include "base/text.h"

namespace fleet::node {

using wire::LaunchEnd;

Slots::Slots(Scheduler& scheduler, Machine& machine, Config config, Supply supply, State earlier, Events events)
    : scheduler_(scheduler),
      machine_(machine),
      config_(std::move(config)),
      supply_(supply),
      state_(std::move(earlier)),
      events_(std::move(events)),
      finishers_(scheduler, machine, state_.finishers,
                 {.changed =
                      [this] {
                        save();
                        events_.finishers_changed();
                      },
                  .note = events_.note}) {
  std::erase_if(state_.exits, [&](const wire::LaunchExit& exit) { return exit.at + kExitLifetime < scheduler_.now(); });
  for (auto& [slot, occupant] : state_.occupants) {
    watch_agent(occupant);
    if (occupant.run && occupant.stop != Stop::now && config_.find(slot) == nullptr) {
      occupant.stop = Stop::now;
      occupant.verdict = LaunchEnd::slot_removed;
    }
    if (occupant.stop == Stop::now) terminate(occupant);
  }
}

const SlotOccupant* Slots::find(const wire::LaunchId& id) const {
  const auto found = std::ranges::find(state_.occupants, id, [](const auto& entry) { return entry.second.id; });
  return found == state_.occupants.end() ? nullptr : &found->second;
}

wire::SlotStatus Slots::status(const std::string& slot) const {
  using enum wire::SlotState;
  const SlotConfig* config = config_.find(slot);
  const auto proven = proven_tokens_.find(slot);
  wire::SlotStatus status{
      .id = slot,
      .has_proven_token = config != nullptr && proven != proven_tokens_.end() && proven->second == config->token};
  const auto found = state_.occupants.find(slot);
  if (found == state_.occupants.end()) {
    status.reserved = config == nullptr || reservations_.contains(slot);
    return status;
  }
  const SlotOccupant& occupant = found->second;
  const GameStatus game_status = live_.contains(slot) ? live_.at(slot).game_status : GameStatus();
  const bool runs = occupant.run ? game_status.is_ready : occupant.process.has_value();
  status.state = occupant.stop == Stop::now ? stopping : runs ? running : starting;
  status.launch = occupant.id;
  status.role = occupant.role;
  status.leaving = occupant.stop != Stop::unasked;
  status.match_id = occupant.run ? occupant.run->match_id : "";
  status.plugin_online = game_status.is_online;
  status.steam_id = game_status.steam_id;
  return status;
}

// A port that an occupant was given is not free even while it is unbound, as it is between two matches.
bool Slots::is_free(uint16_t port) const {
  const auto was_given = [&](const auto& entry) { return std::ranges::count(entry.second.ports, port) > 0; };
  return std::ranges::none_of(state_.occupants, was_given) && machine_.is_free(port);
}

Result<> Slots::check_room(const wire::Size& size) const {
  if (!supply_.size) return {};
  wire::Size free = *supply_.size;
  for (const auto& [slot, occupant] : state_.occupants) free = free - occupant.role.size;
  if (free.holds(size)) return {};
  return Error{cat("it has no room for ", in_words(size)), "no_free_slot"};
}

Result<SlotConfig> Slots::choose_slot(const wire::StartRequest& start_request) {
  if (find(start_request.id) != nullptr) return Error{"a server with that id runs", "allocation_in_use"};
  if (std::ranges::count(state_.used_ids, start_request.id) > 0) {
    return Error{"that id has been used", "allocation_reused"};
  }
  if (deadline_.value_or(kNever) != kNever) return Error{"it is being drained", "node_unavailable"};
  if (const Result<> allowed = events_.check_available(start_request); !allowed) return allowed.error();
  if (const Result<> room = check_room(start_request.role.size); !room) return room.error();
  std::string blocked;
  // Takes the first free slot, which is the likeliest to have a copy of the build already.
  for (const SlotConfig& slot : config_.slots) {
    if (state_.occupants.contains(slot.id) || reservations_.contains(slot.id) || finishers_.holds(slot.id)) continue;
    if (!start_request.launch || (is_free(slot.port) && is_free(slot.tv_port))) return slot;
    blocked += cat(blocked.empty() ? ", or their ports are: " : " ", slot.id);
  }
  return Error{cat("all ", config_.slots.size(), " slots are taken", blocked), "no_free_slot"};
}

void Slots::start(wire::StartRequest start_request, std::optional<RunRecord> run, Started started) {
  if (start_request.server_template.build.is_unpinned()) {
    return started(Error{"its image has no digest", "invalid_request"});
  }
  const Result<SlotConfig> slot = choose_slot(start_request);
  if (!slot) return started(slot.error());
  const wire::Build build = start_request.server_template.build;
  SlotOccupant& occupant = state_.occupants[slot->id] = {.id = start_request.id,
                                                         .slot = slot->id,
                                                         .role = start_request.role,
                                                         .build = build.sha256,
                                                         .has_copy = build.exists() && !build.shared,
                                                         .run = std::move(run)};
  if (supply_.users) occupant.user_pair = supply_.users->choose(occupant.id, state_);
  if (occupant.run) {
    occupant.run->token = slot->token;
    occupant.role.size.memory_mb = config_.memory_mb.value_or(0);
  }
  if (const Result<> saved = machine_.save(state_); !saved) {
    state_.occupants.erase(slot->id);
    return started(Error{saved.error().message, "node_unavailable"});
  }
  live_state_of(occupant).start_request = std::move(start_request);
  live_state_of(occupant).started = std::move(started);
  events_.changed(slot->id);
  if (!build.is_fetched()) return prepare_files(occupant);
  live_state_of(occupant).awaits_build = true;
  fetch(build);
}

// One at a time, and not while a launch waits for a download. An image's pull cannot be paced, so it waits for quiet.
void Slots::fetch_ahead() {
  while (const wire::Build* build = fetching_.empty() ? ahead_.take_due(scheduler_.now()) : nullptr) {
    const wire::NodeStatus status = machine_.status();
    const bool would_disturb = build->kind() == wire::Build::Kind::image && !state_.occupants.empty();
    if (status.unavailable.empty() && !status.cannot_run.contains(build->kind()) && !would_disturb) fetch(*build);
  }
}

void Slots::fetch(const wire::Build& build) {
  if (!fetching_.insert(build.sha256).second) return;
  machine_.fetch(build, [this, hash = build.sha256](const Result<>& outcome) { fetched(hash, outcome); });
}

void Slots::fetched(const std::string& hash, const Result<>& outcome) {
  fetching_.erase(hash);
  const bool was_stopped = !outcome && outcome.error().code == "stopped";
  std::vector<std::string> waiting;
  for (auto& [slot, live] : live_) {
    if (!live.awaits_build || state_.occupants.at(slot).build != hash) continue;
    if (was_stopped) return fetch(live.start_request->server_template.build);  // This launch came just afterwards.
    live.awaits_build = false;
    waiting.push_back(slot);
  }
  for (const std::string& slot : waiting) {
    if (outcome) {
      prepare_files(state_.occupants.at(slot));
    } else {
      vacate(slot, {.reason = LaunchEnd::launch_failed, .detail = outcome.error().message});
    }
  }
  if (!outcome) ahead_.failed(hash, outcome.error(), scheduler_.now());
  if (!outcome && !was_stopped && waiting.empty()) {
    events_.note({Level::warn, cat("the build ", hash, " is not fetched: ", outcome.error().message)});
  }
  name_needed_builds();
  fetch_ahead();
}

void Slots::prepare_files(SlotOccupant& occupant) {
  if (!occupant.has_copy && (occupant.build.empty() || !supply_.users)) return launch(occupant);
  const wire::ServerTemplate& server_template = live_state_of(occupant).start_request->server_template;
  machine_.prepare_files(occupant, server_template, [this, id = occupant.id](const Result<>& made) {
    SlotOccupant* waiting = occupant_of(id);
    if (waiting == nullptr) return;  // It was stopped meanwhile.
    if (made) return launch(*waiting);
    vacate(waiting->slot, {.reason = LaunchEnd::launch_failed, .detail = made.error().message});
  });
}

// The slot's own, or else the next block of spare ports, since many games take the port after the one that they are
// given.
Result<std::vector<uint16_t>> Slots::choose_ports(const SlotConfig& slot, size_t count) const {
  const auto are_free = [this](const std::vector<uint16_t>& ports) {
    return std::ranges::all_of(ports, [this](uint16_t port) { return is_free(port); });
  };
  std::vector<uint16_t> ports = {slot.port, slot.tv_port};
  const bool fits_slot = count <= ports.size();
  ports.resize(count);
  if (fits_slot && are_free(ports)) return ports;

  const PortRange& spare = supply_.ports;
  const size_t from = std::clamp(slot.port, spare.first, spare.last) - spare.first;
  for (size_t index = 0; index < spare.size(); ++index) {
    const size_t offset = (from + index) % spare.size();
    if (offset + count > spare.size()) continue;
    std::iota(ports.begin(), ports.end(), static_cast<uint16_t>(spare.first + offset));
    if (are_free(ports)) return ports;
  }
  return Error{
      cat("it needs ", count, count == 1 ? " port" : " ports in a row", ", which the node's --ports do not have free")};
}

void Slots::launch(SlotOccupant& occupant) {
  LiveState& live = live_state_of(occupant);
  const wire::StartRequest start_request = *std::exchange(live.start_request, std::nullopt);
  const SlotConfig& slot = *config_.find(occupant.slot);
  auto ports = occupant.run ? std::vector{slot.port, slot.tv_port}
                            : choose_ports(slot, start_request.server_template.ports.size());
  if (ports) occupant.ports = std::move(*ports);
  const Result<ProcessId> process = ports ? machine_.start(occupant, start_request) : ports.error();
  if (!process) return vacate(occupant.slot, {.reason = LaunchEnd::launch_failed, .detail = process.error().message});
  occupant.process = *process;
  save();
  watch_agent(occupant);
  events_.note({Level::info, cat("started ", occupant.name(), " in slot ", occupant.slot, " as pid ", process->pid)});
  if (occupant.run) return events_.run_launched(occupant);
  events_.changed(occupant.slot);
  std::exchange(live.started, nullptr)(occupant.slot);
}

void Slots::watch_agent(const SlotOccupant& occupant) {
  machine_.watch(occupant, [this, &occupant](const Machine::AgentExit& ending) {
    vacate(occupant.slot, exit_of(occupant, ending), ending.has_work_left);
  });
}

void Slots::report(const wire::LaunchId& id, const GameStatus& game_status) {
  SlotOccupant* occupant = occupant_of(id);
  if (occupant == nullptr) return;
  LiveState& live = live_state_of(*occupant);
  if (game_status == live.game_status) return;
  live.game_status = game_status;
  RunRecord& run = *occupant->run;
  if (game_status.is_ready && run.has_plugin && !run.token.empty()) proven_tokens_[occupant->slot] = run.token;
  if (game_status.is_ready && !run.was_ready) {
    run.was_ready = true;
    run.commands.clear();
    save();
  }
  if (game_status.has_started && live.started) std::exchange(live.started, nullptr)(occupant->slot);
  events_.changed(occupant->slot);
}

void Slots::stop(const wire::LaunchId& id, Stop how, Stopped stopped) {
  SlotOccupant* occupant = occupant_of(id);
  if (occupant == nullptr) {
    remember_id(id);  // So that a start which arrives after its stop is refused.
    save();
    return stopped(Error{"no server has that id", "unknown_allocation"});
  }
  LiveState& live = live_state_of(*occupant);
  if (live.start_request) {
    live.stopped.push_back(std::move(stopped));
    return vacate(occupant->slot, {.reason = LaunchEnd::requested});
  }
  if (how > occupant->stop) {
    occupant->stop = how;
    if (how == Stop::when_idle) {
      machine_.ask_to_leave(*occupant);
    } else {
      terminate(*occupant);
    }
    save();
    events_.changed(occupant->slot);
  }
  if (how != Stop::now) return stopped({});
  live.stopped.push_back(std::move(stopped));
}

void Slots::end(const wire::LaunchId& id, LaunchEnd verdict, const std::string& detail) {
  SlotOccupant* occupant = occupant_of(id);
  if (occupant == nullptr || occupant->stop == Stop::now) return;
  occupant->verdict = verdict;
  occupant->detail = detail;
  stop(id, Stop::now, [](const Result<>&) {});
}

std::vector<wire::LaunchId> Slots::launches() const {
  std::vector<wire::LaunchId> ids;
  ids.reserve(state_.occupants.size());
  for (const auto& [slot, occupant] : state_.occupants) ids.push_back(occupant.id);
  return ids;
}

// Each agent stops its game in time by itself. The last call is for a run, and for an agent that is frozen or old.
void Slots::leave_by(Time deadline) {
  if (std::exchange(deadline_, deadline) == deadline) return;
  last_call_.at(deadline, [this] {
    for (const wire::LaunchId& id : launches()) end(id, LaunchEnd::requested, "the node's deadline has come");
  });
  for (const wire::LaunchId& id : launches()) {
    if (deadline != kNever && !find(id)->run) stop(id, Stop::when_idle, [](const Result<>&) {});
    const SlotOccupant* occupant = find(id);
    if (occupant != nullptr && occupant->stop == Stop::when_idle) machine_.tell_deadline(*occupant, deadline);
  }
}

// A frozen agent can neither leave nor act on SIGTERM. One that was in use is left alone, since its game may play on.
void Slots::tick() {
  for (auto& [slot, occupant] : state_.occupants) {
    if (occupant.stop != Stop::when_idle || !occupant.process) continue;
    machine_.ask_to_leave(occupant);  // A full disk may have lost the first request.
    if (deadline_) machine_.tell_deadline(occupant, *deadline_);
    if (!live_state_of(occupant).freeze_watch.finds_frozen(machine_.signs_of(occupant).idle_beat)) continue;
    end(occupant.id, LaunchEnd::requested, "its agent was frozen, and not in use");
    machine_.terminate(occupant, true);
  }
  finishers_.tick();
  fetch_ahead();
}

void Slots::terminate(const SlotOccupant& occupant) {
  machine_.terminate(occupant, false);
  LiveState& live = live_state_of(occupant);
  live.kill.after(kKillAfter, [this, &occupant, &live] {
    machine_.terminate(occupant, true);
    live.kill.every(kAnswerAfterKill, [this, &occupant, &live] {
      machine_.terminate(occupant, true);
      for (const Stopped& stopped : std::exchange(live.stopped, {})) {
        stopped(Error{"it has outlived SIGKILL", "failed"});
      }
    });
  });
}

void Slots::vacate(std::string slot, wire::LaunchExit exit, bool has_work_left) {
  exit.detail = wire::as_detail(redacted(exit.detail));
  for (std::string& line : exit.last_lines) line = redacted(line);
  const SlotOccupant occupant = std::move(state_.occupants.extract(slot).mapped());
  const auto live = live_.extract(slot);
  exit.slot = std::move(slot);
  exit.launch = occupant.id;
  exit.at = scheduler_.now();
  state_.exits.push_back(exit);
  if (state_.exits.size() > kMaxUnsentExits) state_.exits.pop_front();
  remember_id(occupant.id);
  if (has_work_left) finishers_.add(occupant);
  if (!has_work_left) machine_.finished(occupant);
  save();

  const std::string how = cat(name_of(exit.reason, wire::kLaunchEnds), exit.detail.empty() ? "" : ": ", exit.detail);
  events_.note({exit.reason <= LaunchEnd::idle_empty ? Level::info : Level::warn,
                cat(occupant.name(), " has left slot ", exit.slot, " (", how, ")")});
  events_.exited(exit);
  // A run's controller would not know a slot that is not in the config.
  if (!occupant.run || config_.find(exit.slot) != nullptr) events_.changed(exit.slot);
  name_needed_builds();
  if (!live) return;
  if (live.mapped().started) live.mapped().started(Error{how, "failed"});
  for (const Stopped& stopped : live.mapped().stopped) stopped({});
}

void Slots::forget_exits(const std::set<wire::LaunchId>& ids) {
  if (std::erase_if(state_.exits, [&](const wire::LaunchExit& exit) { return ids.contains(exit.launch); }) > 0) save();
}

void Slots::set_membership(Membership membership) {
  if (membership == state_.membership) return;
  state_.membership = std::move(membership);
  save();
}

void Slots::remember_id(const wire::LaunchId& id) {
  if (std::ranges::count(state_.used_ids, id) == 0) state_.used_ids.push_back(id);
  if (state_.used_ids.size() > kRememberedIds) state_.used_ids.pop_front();
}

void Slots::check_invariants() const {
  for (const auto& [slot, occupant] : state_.occupants) assert(occupant.slot == slot && !reservations_.contains(slot));
  for (const auto& [slot, reservation] : reservations_) assert(config_.find(slot) != nullptr);
  for (const auto& [slot, live] : live_) {
    assert(state_.occupants.contains(slot));
    assert(!live.start_request || !state_.occupants.at(slot).process);
  }
}

void Slots::save() {
  check_invariants();
  if (const Result<> saved = machine_.save(state_); !saved) events_.note({Level::error, saved.error().message});
}

void Slots::want_builds(std::set<std::string> hashes, const std::vector<wire::Build>& ahead) {
  reuse_.want(std::move(hashes));
  name_needed_builds();
  ahead_.want(ahead);
  fetch_ahead();
}

bool Slots::has_launch_of(const std::string& build) const {
  return std::ranges::any_of(state_.occupants, [&](const auto& entry) { return entry.second.build == build; });
}

void Slots::name_needed_builds() {
  if (!reuse_.wanted()) return;
  std::set<std::string> kept = *reuse_.wanted();
  for (const auto& [slot, occupant] : state_.occupants) kept.insert(occupant.build);
  machine_.keep_only(kept);
}

}  // namespace fleet::node
