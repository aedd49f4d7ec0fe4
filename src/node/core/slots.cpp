#include "node/core/slots.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::node {

using wire::LaunchEnd;

namespace {

// By the statuses that fleet-agent documents.
LaunchEnd reason_for(const Tenant& tenant, const std::optional<ExitStatus>& status) {
  if (tenant.stop == Stop::now) return LaunchEnd::requested;
  if (!status) return LaunchEnd::lost;
  switch (status->code) {
    case 0: return tenant.stop == Stop::unasked ? LaunchEnd::clean_exit : LaunchEnd::requested;
    case 2: return LaunchEnd::config_rejected;
    case 126:
    case 127: return LaunchEnd::launch_failed;
    default: return LaunchEnd::crashed;
  }
}

// What its agent last complained of.
std::string complaint_in(const std::vector<std::string>& lines) {
  constexpr std::string_view kMark = " error: ";
  const auto last = std::find_if(lines.rbegin(), lines.rend(),
                                 [&](const std::string& line) { return line.find(kMark) != std::string::npos; });
  if (last != lines.rend()) return last->substr(last->find(kMark) + kMark.size());
  return lines.empty() ? "" : lines.back();
}

}  // namespace

Slots::Slots(Scheduler& scheduler, Machine& machine, Layout layout, State earlier, Events events)
    : scheduler_(scheduler),
      machine_(machine),
      usable_(layout.slots),
      layout_(layout),
      state_(std::move(earlier)),
      events_(std::move(events)) {
  std::erase_if(state_.exits, [&](const wire::LaunchExit& exit) { return exit.at + kExitLifetime < scheduler_.now(); });
  for (const auto& [slot, tenant] : state_.tenants) {
    layout_.slots = std::max(layout_.slots, slot + 1);
    follow(tenant);
    if (tenant.stop == Stop::now) terminate(tenant);
  }
}

Tenant* Slots::find(const wire::LaunchId& id) {
  const auto found = std::ranges::find(state_.tenants, id, [](const auto& entry) { return entry.second.id; });
  return found == state_.tenants.end() ? nullptr : &found->second;
}

wire::SlotStatus Slots::status(size_t slot) const {
  using enum wire::SlotState;
  const auto found = state_.tenants.find(slot);
  if (found == state_.tenants.end()) return {.id = slot_name(slot), .reserved = slot >= usable_};
  const Tenant& tenant = found->second;
  return {.id = slot_name(slot),
          .state = tenant.stop == Stop::now ? stopping
                   : tenant.process         ? running
                                            : starting,
          .launch = tenant.id,
          .role = tenant.role,
          .leaving = tenant.stop != Stop::unasked};
}

Result<size_t> Slots::admit(const wire::LaunchId& id) {
  if (find(id) != nullptr) return Error{"a server with that id runs", "allocation_in_use"};
  if (std::ranges::count(state_.used_ids, id) > 0) return Error{"that id has been used", "allocation_reused"};
  if (const std::string why = machine_.status().unavailable; !why.empty()) return Error{why, "node_unavailable"};
  // The first, whose copy of the build is the likeliest to be there already.
  for (size_t slot = 0; slot < usable_; ++slot) {
    if (!state_.tenants.contains(slot)) return slot;
  }
  return Error{cat("all ", usable_, " slots are taken"), "no_free_slot"};
}

void Slots::start(wire::Order order, Started started) {
  const Result<size_t> slot = admit(order.id);
  if (!slot) return started(slot);
  const wire::Build build = order.recipe.build;
  Tenant& tenant = state_.tenants[*slot] = {order.id, *slot, order.role, build.sha256};
  if (const Result<> saved = machine_.save(state_); !saved) {
    state_.tenants.erase(*slot);
    return started(Error{saved.error().message, "node_unavailable"});
  }
  pending_of(tenant).order = std::move(order);
  pending_of(tenant).started = std::move(started);
  events_.changed(*slot);
  if (build.url.empty()) return launch(tenant);
  if (!fetching_.insert(build.sha256).second) return;
  machine_.fetch(build, [this, hash = build.sha256](const Result<>& outcome) { fetched(hash, outcome); });
}

void Slots::fetched(const std::string& hash, const Result<>& outcome) {
  fetching_.erase(hash);
  std::vector<size_t> waiting;
  for (const auto& [slot, pending] : pending_) {
    if (pending.order && pending.order->recipe.build.sha256 == hash) waiting.push_back(slot);
  }
  for (const size_t slot : waiting) {
    outcome ? launch(state_.tenants.at(slot))
            : vacate(slot, {.reason = LaunchEnd::launch_failed, .detail = outcome.error().message});
  }
  tidy_builds();
}

// A game between two matches has let go of its ports, and after a change of the flags they may lie in any block.
Result<std::vector<uint16_t>> Slots::choose_ports(size_t slot, size_t count) {
  std::set<uint16_t> given;
  for (const auto& [other, tenant] : state_.tenants) given.insert(tenant.ports.begin(), tenant.ports.end());
  std::vector<uint16_t> ports;
  for (size_t index = 0; index < layout_.range() && ports.size() < count; ++index) {
    const uint16_t port = layout_.port(slot, index);
    if (!given.contains(port) && machine_.is_free(port)) ports.push_back(port);
  }
  if (ports.size() == count) return ports;
  return Error{cat("it needs ", count, " ports, and ", ports.size(), " of the node's --ports are free")};
}

void Slots::launch(Tenant& tenant) {
  Pending& pending = pending_of(tenant);
  const wire::Order order = *std::exchange(pending.order, std::nullopt);
  auto ports = choose_ports(tenant.slot, order.recipe.ports.size());
  if (ports) tenant.ports = std::move(*ports);
  const Result<ProcessId> process = ports ? machine_.start(tenant, order) : ports.error();
  if (!process) return vacate(tenant.slot, {.reason = LaunchEnd::launch_failed, .detail = process.error().message});
  tenant.process = *process;
  save();
  follow(tenant);
  events_.note({Level::info,
                cat("started ", tenant.role.server, " in slot ", slot_name(tenant.slot), " as pid ", process->pid)});
  events_.changed(tenant.slot);
  std::exchange(pending.started, nullptr)(tenant.slot);
}

void Slots::follow(const Tenant& tenant) {
  machine_.watch(tenant, [this, slot = tenant.slot](const Machine::Ending& ending) { ended(slot, ending); });
}

void Slots::stop(const wire::LaunchId& id, Stop how, Stopped stopped) {
  Tenant* tenant = find(id);
  if (tenant == nullptr) {
    remember(id);  // Its start may still be on its way.
    save();
    return stopped(Error{"no server has that id", "unknown_allocation"});
  }
  Pending& pending = pending_of(*tenant);
  if (pending.order) {
    pending.stopped.push_back(std::move(stopped));
    return vacate(tenant->slot, {.reason = LaunchEnd::requested});
  }
  if (how > tenant->stop) {
    tenant->stop = how;
    how == Stop::now ? terminate(*tenant) : machine_.ask_to_leave(*tenant);
    save();
    events_.changed(tenant->slot);
  }
  how == Stop::now ? pending.stopped.push_back(std::move(stopped)) : stopped({});
}

void Slots::terminate(const Tenant& tenant) {
  machine_.terminate(tenant, false);
  pending_of(tenant).kill.after(kKillAfter, [this, &tenant] { machine_.terminate(tenant, true); });
}

void Slots::ended(size_t slot, const Machine::Ending& ending) {
  wire::LaunchExit exit{.reason = reason_for(state_.tenants.at(slot), ending.status), .last_lines = ending.last_lines};
  if (ending.status) exit.code = ending.status->code;
  if (exit.reason == LaunchEnd::launch_failed || exit.reason == LaunchEnd::config_rejected) {
    exit.detail = complaint_in(ending.last_lines);
  }
  vacate(slot, std::move(exit));
}

void Slots::vacate(size_t slot, wire::LaunchExit exit) {
  const Tenant tenant = std::move(state_.tenants.extract(slot).mapped());
  const auto pending = pending_.extract(slot);
  exit.slot = slot_name(slot);
  exit.launch = tenant.id;
  exit.detail = wire::as_detail(exit.detail);
  exit.at = scheduler_.now();
  state_.exits.push_back(exit);
  if (state_.exits.size() > kMaxUnsentExits) state_.exits.pop_front();
  remember(tenant.id);
  save();

  const std::string how = cat(name_of(exit.reason, wire::kLaunchEnds), exit.detail.empty() ? "" : ": ", exit.detail);
  events_.note({exit.reason <= LaunchEnd::clean_exit ? Level::info : Level::warn,
                cat(tenant.role.server, " has left slot ", exit.slot, " (", how, ")")});
  events_.exited(exit);
  events_.changed(slot);
  tidy_builds();
  if (!pending) return;
  if (pending.mapped().started) pending.mapped().started(Error{wire::as_detail(how), "failed"});
  for (const Stopped& stopped : pending.mapped().stopped) stopped({});
}

void Slots::exits_sent(const std::set<wire::LaunchId>& ids) {
  if (std::erase_if(state_.exits, [&](const wire::LaunchExit& exit) { return ids.contains(exit.launch); }) > 0) save();
}

void Slots::remember(const wire::LaunchId& id) {
  if (std::ranges::count(state_.used_ids, id) == 0) state_.used_ids.push_back(id);
  if (state_.used_ids.size() > kRememberedIds) state_.used_ids.pop_front();
}

void Slots::save() {
  if (const Result<> saved = machine_.save(state_); !saved) events_.note({Level::error, saved.error().message});
}

void Slots::want_builds(std::set<std::string> hashes) {
  wanted_builds_ = std::move(hashes);
  tidy_builds();
}

void Slots::tidy_builds() {
  if (!wanted_builds_) return;
  std::set<std::string> kept = *wanted_builds_;
  for (const auto& [slot, tenant] : state_.tenants) kept.insert(tenant.build);
  machine_.keep_only(kept);
}

}  // namespace fleet::node
