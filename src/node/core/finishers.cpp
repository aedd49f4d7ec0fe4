#include "node/core/finishers.h"

#include <algorithm>

namespace fleet::node {

Finishers::Finishers(Scheduler& scheduler, Machine& machine, Records& records, Events events)
    : scheduler_(scheduler), machine_(machine), records_(records), events_(std::move(events)) {
  for (auto& [id, finisher] : records_) watch(finisher);
}

void Finishers::add(SlotOccupant ended) {
  events_.note({Level::info, ended.name() + " has match files or results to deliver"});
  const wire::LaunchId id = ended.id;
  start(records_[id] = {std::move(ended), scheduler_.now()});
}

void Finishers::start(Finisher& finisher) {
  const Result<Machine::StartedFinisher> started = machine_.start_finisher(finisher);
  if (finisher.holds_slot) finisher.holds_slot = machine_.signs_of(finisher.launch).has_files_in_slot;
  Running& running = running_of(finisher);
  running.freeze_watch = {};
  running.problem = started ? "" : started.error().message;
  finisher.launch.process.reset();
  if (started) {
    finisher.launch.process = started->process;
    finisher.launch.role.token_hash = started->token_hash;
  }
  watch(finisher);
}

void Finishers::watch(Finisher& finisher) {
  machine_.watch(finisher.launch, [this, &finisher](const Machine::AgentExit& ending) {
    if (ending.has_work_left) return start_later(finisher, ending);

    events_.note({Level::info, finisher.launch.name() + " has nothing left to deliver"});
    machine_.finished(finisher.launch);
    const wire::LaunchId id = finisher.launch.id;
    running_.erase(id);
    records_.erase(id);
    events_.changed();
  });
}

void Finishers::start_later(Finisher& finisher, const Machine::AgentExit& ending) {
  finisher.launch.process.reset();
  Running& running = running_of(finisher);
  const bool has_failed = ending.status && ending.status->code != 0 && ending.status->signal.empty();
  if (running.problem.empty()) running.problem = has_failed ? ending.complaint() : "its agent has ended";
  const Millis wait = running.backoff.next();
  events_.note({Level::warn, cat(finisher.launch.name(), " has not delivered its match files or results (",
                                 running.problem, "); trying again in ", whole_seconds(wait), " s")});
  start_after(wait, finisher);
}

void Finishers::start_after(Millis wait, Finisher& finisher) {
  running_of(finisher).retry.after(wait, [this, &finisher] {
    start(finisher);
    events_.changed();
  });
}

void Finishers::restart_older_than(Time time) {
  for (auto& [id, finisher] : records_) {
    if (finisher.since >= time) continue;
    Running& running = running_of(finisher);
    running.backoff.reset();
    if (finisher.launch.process) machine_.terminate(finisher.launch, true);
    if (running.retry.armed()) start_after(running.backoff.next(), finisher);
  }
}

void Finishers::tick() {
  bool has_freed_slot = false;
  for (auto& [id, finisher] : records_) {
    const Machine::AgentSigns signs = machine_.signs_of(finisher.launch);
    if (finisher.holds_slot && !signs.has_files_in_slot) {
      finisher.holds_slot = false;
      has_freed_slot = true;
    }
    if (finisher.launch.process && running_of(finisher).freeze_watch.finds_frozen(signs.idle_beat)) {
      machine_.terminate(finisher.launch, true);
    }
  }
  if (has_freed_slot) events_.changed();
}

bool Finishers::holds(const std::string& slot) const {
  return std::ranges::any_of(
      records_, [&](const auto& entry) { return entry.second.holds_slot && entry.second.launch.slot == slot; });
}

std::vector<wire::Finisher> Finishers::describe() const {
  std::vector<wire::Finisher> all;
  for (const auto& [id, finisher] : records_) {
    if (all.size() == wire::kMaxFinishers) break;
    const auto running = running_.find(id);
    all.push_back({finisher.launch.role, finisher.since, finisher.holds_slot ? finisher.launch.slot : "",
                   running != running_.end() ? wire::as_detail(running->second.problem) : ""});
  }
  return all;
}

}  // namespace fleet::node
