#pragma once

#include "node/core/download_pace.h"
#include "node/core/node_link.h"
#include "service/providers/kubernetes/pod_reconciler.h"
#include "simulation/backend.h"
#include "support/model_agent.h"
#include "support/model_node.h"

namespace fleet::test {

// A studio that deploys under faults, from one seed: onto its own machines or, for every third seed, onto a cluster. It
// has the real planner, the real core of each node or the real rules for pods, and real agents' cores around games that
// play by themselves. One that rents has a cloud beside its own machines, and no cluster.
class DeploymentSimulation : Backend {
 public:
  struct Totals {
    int64_t faults = 0;
    int64_t launches = 0;
    int64_t pods = 0;  // Among those.
    int64_t matches = 0;
    int64_t revisions = 0;
    int64_t rollbacks = 0;  // Automatic ones that still stood at the end.
    int64_t drains = 0;
    int64_t adoptions = 0;
    int64_t deaths = 0;  // Of machines, for good.
    int64_t finishers = 0;
    int64_t replays = 0;  // That were delivered.
    int64_t rented = 0;
    int64_t given_back = 0;
    int64_t notices = 0;
    int64_t crashes_between_steps = 0;

    std::string describe() const {
      return cat(faults, " faults, ", launches, " launches (", pods, " in pods), ", matches, " matches, ", revisions,
                 " revisions, ", rollbacks, " rollbacks, ", drains, " drains, ", adoptions, " servers adopted, ",
                 deaths, " machines lost, ", finishers, " finishers, ", replays, " replays",
                 rented == 0 ? ""
                             : cat(", ", rented, " machines rented, ", given_back, " given back, ", notices,
                                   " notices, ", crashes_between_steps, " crashes between two steps"));
    }
  };

  DeploymentSimulation(uint64_t seed, Totals& totals, bool rents = false) : Backend(seed), totals_(totals) {
    if (rents) cloud_.emplace(*this);
  }
  ~DeploymentSimulation() {
    twin_.reset();
    machines_.clear();
    instances_.clear();
  }

  std::string run();  // What went wrong first, if anything did.

 private:
  struct Link {
    std::weak_ptr<Wire> wire;
    Time unreachable_until;
    int refusal = 401;  // The status, if it is not accepted.

    bool is_up() const { return !wire.expired() && !wire.lock()->is_cut(); }
  };

  // What a launch has on its machine's disk, or in its pod.
  struct Files final : discovery::ReportFile {
    std::string read() override { return reports; }
    bool append(std::string_view bytes) override {
      reports += bytes;
      return true;
    }
    bool replace(std::string_view bytes) override {
      reports = bytes;
      return true;
    }

    bool has_work_left() const { return !replays.empty() || !reports.empty(); }
    bool has_some_in_slot() const { return !replays.empty() && !are_spooled; }

    wire::StartRequest start_request;
    node::SlotOccupant occupant;  // On a node.
    std::string reports;
    std::set<AllocationId> replays;
    bool are_spooled = false;
    std::optional<Time> idle_beat;
  };

  // An agent and its game. How the game behaves is in its version's name.
  struct Server {
    Server(World& world, Files& its_files, std::string host, std::string zone)
        : process(world), files(its_files), machine(std::move(host)), location(std::move(zone)) {}

    Process process;
    Timer boot{process};
    Timer upload{process};
    Timer beat{process};
    Files& files;
    wire::StartRequest start_request = files.start_request;
    std::string machine;
    std::string location;
    node::SlotOccupant occupant = files.occupant;
    bool is_finisher = false;
    Link link;
    std::set<AllocationId> playing;
    Time deadline = kNever;
    Time earliest_deadline = kNever;  // That it has ever had.
    Task when_uploaded;
    std::unique_ptr<ModelAgent> agent;
  };

  // A machine, which outlives the runs of fleet-node on it.
  class ModelMachine final : public node::Machine {
   public:
    ModelMachine(DeploymentSimulation& studio, std::string name, std::string zone)
        : id(std::move(name)), location(std::move(zone)), studio_(studio) {}

    void start_node();
    void kill_node(Millis down_for, bool loses_state);
    void die(bool is_noticed);  // For good.
    void lose_power(Millis down_for);
    void reinstall(Millis down_for);
    void rename(std::string name, Millis down_for);
    void slow_down(Millis duration);
    void copy_state_of(const ModelMachine& original, bool has_its_servers);
    void end_server(const wire::LaunchId& launch, const std::optional<ExitStatus>& status);
    void take_notice(Time reclaimed_at);
    const node::NodeLink* node() const { return daemon_ ? &*daemon_->core : nullptr; }

    wire::NodeId id;
    const std::string location;
    std::string join_token;  // If it is rented.
    bool has_own_token() const { return !own_token_.empty(); }
    size_t slots = 0;
    bool is_dead = false;
    bool was_welcomed = false;
    Time disk_full_until;
    Time copies_fill_disk_until;
    Time slow_until;
    Link link;
    std::map<wire::LaunchId, Files> disk;
    std::map<wire::LaunchId, Server> servers;
    std::map<wire::LaunchId, Server> finishers;

   private:
    struct Daemon {
      explicit Daemon(World& world) : process(world), tick(process) {}
      Process process;
      Timer tick;
      std::map<wire::LaunchId, std::function<void(const AgentExit&)>> watching;
      std::map<std::string, node::DownloadPace> downloads;
      ModelJobRunner job_runner;
      ModelJournal journal;
      std::optional<node::NodeLink> core;
      std::optional<node::ankor::Extension> ankor;
    };

    void dial(const std::string& attempt, const std::function<void(Dialled)>& done);
    void find_what_state_lacks();
    void wipe_disk();
    void download(const wire::Build& build, const std::function<void(const Result<>&)>& done);
    AgentExit exit_of(const wire::LaunchId& launch, const std::optional<ExitStatus>& status);

    wire::NodeStatus status() override;
    bool is_free(uint16_t /*port*/) override { return true; }  // As it seems while a game is between two matches.
    Result<> save(const node::State& state) override;
    Result<> save(const node::Config& /*config*/) override { return {}; }
    void fetch(const wire::Build& build, std::function<void(const Result<>&)> done) override;
    void keep_only(const std::set<std::string>& builds) override;
    void prepare_files(const node::SlotOccupant& occupant, const wire::ServerTemplate& server_template,
                       std::function<void(const Result<>&)> done) override;
    Result<node::ProcessId> start(const node::SlotOccupant& occupant, const wire::StartRequest& start_request) override;
    void watch(const node::SlotOccupant& occupant, std::function<void(const AgentExit&)> ended) override;
    Result<StartedFinisher> start_finisher(const node::Finisher& finisher) override;
    AgentSigns signs_of(const node::SlotOccupant& occupant) override;
    void ask_to_leave(const node::SlotOccupant& occupant) override;
    void tell_deadline(const node::SlotOccupant& occupant, Time deadline) override;
    void terminate(const node::SlotOccupant& occupant, bool by_force) override;

    DeploymentSimulation& studio_;
    node::State saved_;
    std::string own_token_;
    Time reclaimed_at_ = kNever;
    std::set<std::string> builds_;
    std::unique_ptr<Daemon> daemon_;
  };

  // A cloud, as the groups' command reaches it.
  class ModelCloud {
   public:
    explicit ModelCloud(DeploymentSimulation& studio);

    void equip(Instance& instance);
    void note_commit(const std::string& key);
    void inject_fault();
    void write_off(const wire::NodeId& name) { written_off_.insert(name); }
    void excuse_max() { may_pass_max_ = true; }

    bool has_room(const std::string& location) const;
    void mend(Instance& instance);
    std::string what_is_amiss(Instance& instance) const;

   private:
    struct Rented {
      const planner::MachineGroup* group;
      ModelMachine* machine = nullptr;  // Once it has booted.
    };

    void run(Instance& instance, const std::string& verb, const Json& input, const nodes::Machines::Answer& answer);
    Result<std::string> list(const std::string& group);
    Result<std::string> add(const Json& input);
    Result<std::string> remove(const wire::NodeId& name);
    void terminate(const wire::NodeId& name);
    void give_notice(const wire::NodeId& name);
    void perhaps_crash();
    bool fails_one_in(int64_t count) { return !studio_.calm_ && studio_.random_.one_in(count); }
    int64_t count_in(const planner::MachineGroup& group) const;
    std::string what_is_needless(const planner::FleetState& fleet, const planner::MachineGroup& group) const;

    DeploymentSimulation& studio_;
    std::vector<planner::MachineGroup> groups_;
    std::map<wire::NodeId, Rented> rented_;  // All that are billed.
    std::set<wire::NodeId> written_off_;     // By an operator.
    bool may_pass_max_ = false;
  };

  class ModelProvider;

  // A cluster's API server, scheduler and kubelets. Its agents wrap their games.
  class ModelCluster {
   public:
    static constexpr std::string_view kLocation = "east";

    struct Pod {
      kubernetes::Pod facts;
      Files files;
      bool fits_nowhere = false;
      std::unique_ptr<Server> server;  // While its container runs.
    };

    explicit ModelCluster(DeploymentSimulation& studio) : studio_(studio) {}

    void equip(Instance& instance);
    void add_machine(int64_t slots);
    void cordon_any(bool is_cordoned);
    void inject_fault();

    std::map<ServerId, Pod> pods;

   private:
    friend class ModelProvider;

    struct Machine {
      std::string name;
      int64_t slots = 0;
      bool is_cordoned = false;
    };

    bool loses_request();
    void create(const wire::StartRequest& start_request);
    void carry_out(const kubernetes::PodAction& action);
    void schedule(const ServerId& id);
    void start_container(const ServerId& id);
    void end_container(const ServerId& id, int status);
    void terminate(const ServerId& id, Seconds grace);
    void erase(const ServerId& id);
    void publish();

    DeploymentSimulation& studio_;
    std::vector<Machine> machines_;
    Time unreachable_until_;
  };

  // What never changes of a deployment, so that a bound can be checked without asking Discovery.
  struct Game {
    std::string name;
    int64_t max = 0;
    int64_t surge = 0;
    int64_t sessions = 1;
    bool has_locations = false;
    bool scales_by_counter = false;
    bool has_replays = false;
  };

  using Accept = std::function<bool(Instance&, const std::function<std::unique_ptr<MessageSocket>()>& socket)>;

  // deployment_simulation.cpp
  void build_hosts();
  void operate();
  void deploy(const Game& game, std::string_view behaviour, const Json& in_scale = Json::object());
  void edit(const Game& game, const deployments::Deployments::Edit& change);
  void forget(const wire::NodeId& id);
  void ask_for_match();
  void run_through_faults();
  void settle();
  void crowd_out_first_game();
  bool keeps_previous() const { return seed_ % 4 == 1; }
  void release_among_old_clients();
  Instance* any_instance();  // That can be reached, or null.

  // deployment_faults.cpp
  void inject_fault();
  void strike_machine(ModelMachine& machine);
  void strike_server(Server& server, ModelMachine* machine);
  void cut(Link& link);
  void destroy(ModelMachine& machine);
  void clone(const ModelMachine& original);
  void disrupt_discovery(bool by_two_leaders);
  void make_two_leaders();

  // deployment_ordeals.cpp
  void go_through_ordeal();
  void go_through_ordeal_with_cloud();
  void start_matches();
  void restart_discovery(Millis outage, const Task& meanwhile);
  std::set<ServerId> names_of_servers() const;
  void require_all_kept(const std::set<ServerId>& before, const std::string& otherwise);
  void check_restart();
  void try_bad_release_on(const std::set<ServerId>& lost);
  void release_onto_tight_disks();
  void lose_store();
  void return_to_older_store();
  void part_for_long(ModelMachine& machine);
  void bring_twin(ModelMachine& original);
  void rename_at_rest(ModelMachine& machine);
  void drain_past_dead_target(ModelMachine& machine);
  void slow_down_at_rest(ModelMachine& machine);

  // deployment_deliveries.cpp
  void upload_soon(Server& server);
  void finish(Server& server, const Task& go_on);
  void write_off(const wire::LaunchId& launch);  // Its files are destroyed.
  void check_drains(const planner::FleetState& fleet);
  std::string what_is_undelivered();

  // deployment_servers.cpp
  void dial(Process& process, Link& link, const Accept& accept, const std::function<void(Dialled)>& done);
  void start_agent(Server& server, const Task& exit);
  void play(Server& server);

  // deployment_checks.cpp
  std::vector<const Server*> servers() const;  // All that run.
  void check_slot(const ModelMachine& machine, const node::SlotOccupant& occupant);
  void check_launch(const Server& started);
  void check_stop(const Server& server);
  std::string what_is_amiss();
  static std::string what_is_amiss(Instance& instance, const ModelMachine& machine);
  static std::string what_is_amiss(Instance& instance, const ModelCluster& cluster);
  std::string what_is_amiss(const planner::FleetState& fleet, const Game& game);
  std::string what_is_amiss(const planner::FleetState& fleet, const Game& game, const std::string& location);
  bool has_room(const planner::FleetState& fleet, const std::string& location) const;
  bool has_somewhere_to_run(const planner::FleetState& fleet, const Game& game) const;
  bool has_spare_neighbour(const planner::FleetState& fleet) const;
  void mend_deployments();
  void check_scaling_up();

  // deployment_mending.cpp
  void watch_mending();
  void excuse_for(Millis duration);
  bool sees_every_loss(const planner::FleetState& fleet) const;
  bool lacks_servers(const planner::FleetState& fleet, const std::string& name, const std::string& location) const;
  void check_churn();
  void check_every_second();
  void check_mending(const planner::FleetState& fleet);
  void check_releases(const planner::FleetState& fleet);
  void check_rollback(const planner::Deployment& deployment);

  Totals& totals_;
  std::vector<Game> games_;
  std::vector<std::unique_ptr<ModelMachine>> machines_;
  std::optional<ModelCluster> cluster_;  // In place of those.
  std::optional<ModelCloud> cloud_;
  int64_t serial_ = 0;
  std::set<ServerId> written_off_;  // Discovery has found them out of reach, so they may have been replaced.

  struct Lack {
    Time since;
    Time seen_since = kNever;  // By Discovery.
  };
  std::map<std::pair<std::string, std::string>, Lack> lacks_;  // By deployment and location.
  Time excused_until_;
  std::set<std::string> crashed_versions_;  // A fault has crashed a game or an agent of theirs, as their own bug might.
  std::set<std::string> launched_;
  std::deque<Time> latest_launches_;
  std::unique_ptr<ModelMachine> twin_;

  // A match whose replay and result must arrive.
  struct Owed {
    wire::LaunchId launch;
    bool has_arrived = false;    // Its replay.
    int64_t ended_in_epoch = 0;  // Of the store, once its agent has seen its end.
  };
  std::map<AllocationId, Owed> owed_;
  Time target_down_until_;
};

}  // namespace fleet::test
