#pragma once

#include "base/level.h"
#include "base/scheduler.h"
#include "node/core/machine.h"

namespace fleet::node {

wire::LaunchExit exit_of(const Tenant& tenant, const Machine::Ending& ending);

// Every rule of a node's slots and launches. Only it knows which are free, so only it agrees to start a server.
class Slots {
 public:
  static constexpr size_t kRememberedIds = 100;
  static constexpr size_t kMaxUnsentExits = 256;
  static constexpr Millis kExitLifetime = 7 * 24h;
  static constexpr Millis kKillAfter = 10s;
  static constexpr Millis kAnswerAfterKill = 35s;
  static constexpr Millis kReservation = 60s;

  using Started = std::function<void(const Result<std::string>& slot)>;
  using Stopped = std::function<void(const Result<>&)>;

  struct Events {
    std::function<Result<>(const wire::Order&)> admit;  // What else may stand in a launch's way.
    std::function<void(const Tenant&)> launched;
    std::function<void(const std::string& slot)> changed;  // After any exit that it caused.
    std::function<void(const wire::LaunchExit&)> exited;
    std::function<void(const Note&)> note;
  };

  // What a run's game has told this run of the node.
  struct Presence {
    bool has_started = false;
    bool is_ready = false;
    bool is_online = false;
    std::string steam_id;
    bool operator==(const Presence&) const = default;
  };

  // A deployment's server keeps its slot even if `config` has lost that. `spare` has the ports that it may need beside.
  Slots(Scheduler& scheduler, Machine& machine, Config config, PortRange spare, State earlier, Events events);

  // A run has started once its game has, and any other server with its agent.
  void start(wire::Order order, std::optional<Run> run, Started started);
  // With Stop::when_idle the agent decides, and the answer does not wait for it.
  void stop(const wire::LaunchId& id, Stop how, Stopped stopped);
  void end(const wire::LaunchId& id, wire::LaunchEnd verdict, const std::string& detail = "");
  void report(const wire::LaunchId& id, const Presence& presence);
  void exits_read(const std::set<wire::LaunchId>& ids);
  void want_builds(std::set<std::string> hashes);

  // slots_config.cpp
  Result<> reserve(const std::string& slot);
  Result<> configure(Config config, const Task& applied);  // Which comes before the slots' changes are told.
  std::string redacted(std::string text) const;            // Games print their command lines.

  const Config& config() const { return config_; }
  const State& state() const { return state_; }
  const Tenant* find(const wire::LaunchId& id) const;
  wire::SlotStatus status(const std::string& slot) const;

 private:
  // What a tenant has only while this run of the node lasts.
  struct Pending {
    explicit Pending(Scheduler& scheduler) : kill(scheduler) {}
    std::optional<wire::Order> order;  // Until its agent is started.
    Started started;
    std::vector<Stopped> stopped;
    Presence presence;
    Timer kill;
  };

  Tenant* tenant_of(const wire::LaunchId& id) { return const_cast<Tenant*>(find(id)); }
  Pending& pending_of(const Tenant& tenant) { return pending_.try_emplace(tenant.slot, scheduler_).first->second; }
  Result<SlotConfig> admit(const wire::Order& order);
  bool is_free(uint16_t port) const;
  Result<std::vector<uint16_t>> choose_ports(const SlotConfig& slot, size_t count) const;
  std::vector<std::string> held_against(const Config& config) const;
  void fetched(const std::string& hash, const Result<>& outcome);
  void launch(Tenant& tenant);
  void follow(const Tenant& tenant);
  void terminate(const Tenant& tenant);
  void vacate(std::string slot, wire::LaunchExit exit);
  void remember(const wire::LaunchId& id);
  void save();
  void tidy_builds();

  Scheduler& scheduler_;
  Machine& machine_;
  Config config_;
  const PortRange spare_;
  State state_;
  Events events_;
  wire::ByName<Pending> pending_;
  wire::ByName<Timer> reservations_;
  wire::ByName<std::string> proven_tokens_;  // By slot: the last with which a game logged on.
  std::set<std::string> fetching_;
  std::optional<std::set<std::string>> wanted_builds_;  // Until a controller says, all stay.
};

}  // namespace fleet::node
