#pragma once

#include "base/level.h"
#include "base/scheduler.h"
#include "node/core/fetch_ahead.h"
#include "node/core/finishers.h"
#include "node/core/machine.h"
#include "node/core/reuse.h"
#include "node/core/users.h"

namespace fleet::node {

wire::LaunchExit exit_of(const SlotOccupant& occupant, const Machine::AgentExit& ending);

// What a node shares out among its slots.
struct Supply {
  PortRange ports;  // For those beyond a slot's two.
  std::optional<wire::Size> size;
  std::optional<UserRange> users;  // If it is root.
};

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
    // Refuses a start for a reason that is not the slots', such as a full disk or an update.
    std::function<Result<>(const wire::StartRequest&)> check_available;
    std::function<void(const SlotOccupant&)> run_launched;
    std::function<void(const std::string& slot)> changed;  // An exit is reported before its slot's change.
    std::function<void(const wire::LaunchExit&)> exited;
    Task finishers_changed;
    std::function<void(const LogEntry&)> note;
  };

  // What a run's game has told this run of the node.
  struct GameStatus {
    bool has_started = false;
    bool is_ready = false;
    bool is_online = false;
    std::string steam_id;
    bool operator==(const GameStatus&) const = default;
  };

  // A deployment's server keeps its slot even if `config` no longer has it.
  Slots(Scheduler& scheduler, Machine& machine, Config config, Supply supply, State earlier, Events events);

  // Calls `started` once the agent has been spawned, or for a run once its game has started.
  void start(wire::StartRequest start_request, std::optional<RunRecord> run, Started started);
  // With Stop::when_idle the agent decides, and the answer does not wait for it.
  void stop(const wire::LaunchId& id, Stop how, Stopped stopped);
  void end(const wire::LaunchId& id, wire::LaunchEnd verdict, const std::string& detail = "");
  // Every server is to have gone by then, and none is started. kNever takes that back, but they still leave.
  void leave_by(Time deadline);
  void report(const wire::LaunchId& id, const GameStatus& game_status);
  void forget_exits(const std::set<wire::LaunchId>& ids);
  void want_builds(std::set<std::string> hashes, const std::vector<wire::Build>& ahead = {});
  bool has_launch_of(const std::string& build) const;
  void set_membership(Membership membership);
  void tick();  // Every wire::kTickPeriod.

  // slots_config.cpp
  Result<> reserve(const std::string& slot);
  Result<> configure(Config config, const Task& applied);  // Calls `applied` before any Events::changed.
  std::string redacted(std::string text) const;            // Hides slots' tokens, which games print.

  Reuse& reuse() { return reuse_; }
  Finishers& finishers() { return finishers_; }
  const Config& config() const { return config_; }
  const State& state() const { return state_; }
  const SlotOccupant* find(const wire::LaunchId& id) const;
  wire::SlotStatus status(const std::string& slot) const;

 private:
  // What an occupant has only while this run of the node lasts.
  struct LiveState {
    explicit LiveState(Scheduler& scheduler) : kill(scheduler) {}
    std::optional<wire::StartRequest> start_request;  // Until its agent is started.
    bool awaits_build = false;
    Started started;
    std::vector<Stopped> stopped;
    GameStatus game_status;
    Timer kill;
    FreezeWatch freeze_watch;
  };

  SlotOccupant* occupant_of(const wire::LaunchId& id) { return const_cast<SlotOccupant*>(find(id)); }
  LiveState& live_state_of(const SlotOccupant& occupant) {
    return live_.try_emplace(occupant.slot, scheduler_).first->second;
  }
  Result<SlotConfig> choose_slot(const wire::StartRequest& start_request);
  Result<> check_room(const wire::Size& size) const;
  bool is_free(uint16_t port) const;
  Result<std::vector<uint16_t>> choose_ports(const SlotConfig& slot, size_t count) const;
  std::vector<std::string> slots_that_block(const Config& config) const;
  void fetch(const wire::Build& build);
  void fetch_ahead();
  std::vector<wire::LaunchId> launches() const;
  void fetched(const std::string& hash, const Result<>& outcome);
  void prepare_files(SlotOccupant& occupant);
  void launch(SlotOccupant& occupant);
  void watch_agent(const SlotOccupant& occupant);
  void terminate(const SlotOccupant& occupant);
  void vacate(std::string slot, wire::LaunchExit exit, bool has_work_left = false);
  void remember_id(const wire::LaunchId& id);
  void check_invariants() const;
  void save();
  void name_needed_builds();

  Scheduler& scheduler_;
  Machine& machine_;
  Config config_;
  const Supply supply_;
  State state_;
  Events events_;
  wire::ByName<LiveState> live_;
  wire::ByName<Timer> reservations_;
  wire::ByName<std::string> proven_tokens_;  // By slot: the last with which a game logged on.
  std::set<std::string> fetching_;
  std::optional<Time> deadline_;  // Nothing until we are told: agents may have one from an earlier run of the node.
  Timer last_call_{scheduler_};
  FetchAhead ahead_;
  Reuse reuse_;
  Finishers finishers_;
};

}  // namespace fleet::node
