#pragma once

#include "node/core/node_link.h"
#include "service/providers/kubernetes/pod_reconciler.h"
#include "simulation/backend.h"
#include "support/model_agent.h"
#include "support/model_node.h"

namespace fleet::test {

// A studio that deploys under faults, from one seed: onto its own machines or, for every third seed, onto a cluster. It
// has the real planner, the real core of each node or the real rules for pods, and real agents' cores around games that
// play by themselves.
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

    std::string describe() const {
      return cat(faults, " faults, ", launches, " launches (", pods, " in pods), ", matches, " matches, ", revisions,
                 " revisions, ", rollbacks, " rollbacks, ", drains, " drains, ", adoptions, " servers adopted, ",
                 deaths, " machines lost");
    }
  };

  DeploymentSimulation(uint64_t seed, Totals& totals) : Backend(seed), totals_(totals) {}
  ~DeploymentSimulation() {
    machines_.clear();
    instances_.clear();
  }

  std::string run();  // What went wrong first, if anything did.

 private:
  struct Link {
    std::weak_ptr<Wire> wire;
    Time unreachable_until;

    bool is_up() const { return !wire.expired() && !wire.lock()->is_cut(); }
  };

  // An agent and its game. How the game behaves is in its version's name.
  struct Server {
    Server(World& world, wire::StartRequest given, std::string host, std::string zone)
        : process(world),
          boot(process),
          start_request(std::move(given)),
          machine(std::move(host)),
          location(std::move(zone)) {}

    Process process;
    Timer boot;
    wire::StartRequest start_request;
    std::string machine;
    std::string location;
    node::SlotOccupant occupant;  // On a node.
    Link link;
    std::set<AllocationId> playing;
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
    void end_server(const wire::LaunchId& launch, const std::optional<ExitStatus>& status);
    const node::NodeLink* node() const { return daemon_ ? &*daemon_->core : nullptr; }

    const wire::NodeId id;
    const std::string location;
    size_t slots = 0;
    bool is_dead = false;
    Time disk_full_until;
    Link link;
    std::map<wire::LaunchId, Server> servers;

   private:
    struct Daemon {
      explicit Daemon(World& world) : process(world), tick(process) {}
      Process process;
      Timer tick;
      std::map<wire::LaunchId, std::function<void(const AgentExit&)>> watching;
      ModelJobRunner job_runner;
      ModelJournal journal;
      std::optional<node::NodeLink> core;
      std::optional<node::ankor::Extension> ankor;
    };

    wire::NodeStatus status() override;
    bool is_free(uint16_t /*port*/) override { return true; }  // As it seems while a game is between two matches.
    Result<> save(const node::State& state) override;
    Result<> save(const node::Config& /*config*/) override { return {}; }
    void fetch(const wire::Build& build, std::function<void(const Result<>&)> done) override;
    void keep_only(const std::set<std::string>& builds) override;
    void make_room(const node::SlotOccupant& occupant, const wire::Build& build,
                   std::function<void(const Result<>&)> done) override;
    Result<node::ProcessId> start(const node::SlotOccupant& occupant, const wire::StartRequest& start_request) override;
    void watch(const node::SlotOccupant& occupant, std::function<void(const AgentExit&)> ended) override;
    void ask_to_leave(const node::SlotOccupant& occupant) override;
    void terminate(const node::SlotOccupant& occupant, bool by_force) override;

    DeploymentSimulation& studio_;
    node::State saved_;
    std::set<std::string> builds_;
    std::unique_ptr<Daemon> daemon_;
  };

  class ModelProvider;

  // A cluster's API server, scheduler and kubelets. Its agents wrap their games.
  class ModelCluster {
   public:
    static constexpr std::string_view kLocation = "east";

    struct Pod {
      kubernetes::Pod facts;
      wire::StartRequest start_request;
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
  };

  using Accept = std::function<bool(Instance&, const std::function<std::unique_ptr<MessageSocket>()>& socket)>;

  // deployment_simulation.cpp
  void build_hosts();
  void operate();
  void deploy(const Game& game, std::string_view behaviour);
  void edit(const Game& game, const deployments::Deployments::Edit& change);
  void forget(const ModelMachine& machine);
  void ask_for_match();
  void inject_fault();
  void cut(Link& link);
  void destroy(ModelMachine& machine);
  void disrupt_discovery(bool by_two_leaders);
  void make_two_leaders();
  void crowd_out_first_game();
  void strike_settled_fleet();
  Instance* any_instance();  // That can be reached, or null.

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
  void check_every_second();
  void check_mending(const planner::FleetState& fleet);
  void check_releases(const planner::FleetState& fleet);
  void check_restart();

  Totals& totals_;
  std::vector<Game> games_;
  std::vector<std::unique_ptr<ModelMachine>> machines_;
  std::optional<ModelCluster> cluster_;  // In place of those.
  int64_t serial_ = 0;
  std::set<ServerId> written_off_;  // Discovery has found them out of reach, so they may have been replaced.
  std::map<std::pair<std::string, std::string>, Time> lacking_since_;  // By deployment and location.
  Time excused_until_;
};

}  // namespace fleet::test
