#pragma once

#include "base/level.h"
#include "base/scheduler.h"
#include "node/core/machine.h"

namespace fleet::node {

// Each slot has an equal block of the ports, and goes on into the next if too many of its own are taken.
struct Layout {
  static constexpr size_t kLeastPorts = 2;  // Ankor's slots name two.

  size_t slots = 0;
  uint16_t first_port = 0;
  uint16_t last_port = 0;

  size_t range() const { return last_port - first_port + 1; }
  size_t block() const { return range() / slots; }
  uint16_t port(size_t slot, size_t index) const {
    return static_cast<uint16_t>(first_port + (((slot * block()) + index) % range()));
  }
};

// Every rule of a node's slots and launches. Only it knows which are free, so only it agrees to start a server.
class Slots {
 public:
  static constexpr size_t kRememberedIds = 100;
  static constexpr size_t kMaxUnsentExits = 256;
  static constexpr Millis kExitLifetime = 7 * 24h;
  static constexpr Millis kKillAfter = 10s;

  using Started = std::function<void(const Result<size_t>& slot)>;
  using Stopped = std::function<void(const Result<>&)>;

  struct Events {
    std::function<void(size_t slot)> changed;  // After any exit that it caused.
    std::function<void(const wire::LaunchExit&)> exited;
    std::function<void(const Note&)> note;
  };

  // Servers of an earlier run keep their slots, even past `layout.slots`; those slots then take no other.
  Slots(Scheduler& scheduler, Machine& machine, Layout layout, State earlier, Events events);

  void start(wire::Order order, Started started);
  // With Stop::when_idle the agent decides, and the answer does not wait for it.
  void stop(const wire::LaunchId& id, Stop how, Stopped stopped);
  void want_builds(std::set<std::string> hashes);
  void exits_sent(const std::set<wire::LaunchId>& ids);

  const Layout& layout() const { return layout_; }
  const State& state() const { return state_; }
  wire::SlotStatus status(size_t slot) const;

 private:
  // What a tenant has only while this run of the node lasts.
  struct Pending {
    explicit Pending(Scheduler& scheduler) : kill(scheduler) {}
    std::optional<wire::Order> order;  // Until its agent is started.
    Started started;
    std::vector<Stopped> stopped;
    Timer kill;
  };

  Tenant* find(const wire::LaunchId& id);
  Pending& pending_of(const Tenant& tenant) { return pending_.try_emplace(tenant.slot, scheduler_).first->second; }
  Result<size_t> admit(const wire::LaunchId& id);
  Result<std::vector<uint16_t>> choose_ports(size_t slot, size_t count);
  void fetched(const std::string& hash, const Result<>& outcome);
  void launch(Tenant& tenant);
  void follow(const Tenant& tenant);
  void terminate(const Tenant& tenant);
  void ended(size_t slot, const Machine::Ending& ending);
  void vacate(size_t slot, wire::LaunchExit exit);
  void remember(const wire::LaunchId& id);
  void save();
  void tidy_builds();

  Scheduler& scheduler_;
  Machine& machine_;
  const size_t usable_;
  Layout layout_;
  State state_;
  Events events_;
  std::map<size_t, Pending> pending_;
  std::set<std::string> fetching_;
  std::optional<std::set<std::string>> wanted_builds_;  // Until a controller says, all stay.
};

}  // namespace fleet::node
