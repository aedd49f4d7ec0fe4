#pragma once

#include "node/ankor/core/extension.h"
#include "support/wire.h"

namespace fleet::test {

// The operator's commands, which end when a test says so.
struct ModelJobRunner final : node::ankor::JobRunner {
  bool can(node::ankor::JobKind /*kind*/) const override { return has_commands; }
  bool allows(node::ankor::JobKind /*kind*/, const std::string& /*image*/) const override { return true; }
  void run(const node::ankor::Job& job, Done done) override { running[job.kind] = std::move(done); }
  std::optional<node::ankor::Job> resume(node::ankor::JobKind /*kind*/, Done /*done*/) override { return std::nullopt; }
  std::string last_line(const node::ankor::Job& /*job*/) const override { return ""; }
  Result<> save(const Json& /*images*/) override { return {}; }
  bool are_our_programs(const std::string& /*job*/) const override { return true; }
  void try_programs(const std::string& /*job*/) override {}

  // False if none was running.
  bool finish(node::ankor::JobKind kind, const Outcome& outcome) {
    const auto job = running.extract(kind);
    if (job) job.mapped()(outcome);
    return !job.empty();
  }

  bool has_commands = false;
  std::map<node::ankor::JobKind, Done> running;
};

// A disk that takes each event at once, unless it is stuck.
struct ModelJournal final : node::ankor::Journal {
  std::optional<Position> position(const wire::LaunchId& id) const override {
    return positions.contains(id) ? std::optional(positions.at(id)) : std::nullopt;
  }

  void append(const wire::LaunchId& id, int64_t seq, std::string /*event*/) override {
    positions[id].taken = seq + 1;
    if (!is_stuck) positions[id].stored = seq + 1;
  }

  void close(const wire::LaunchId& id) override { positions.erase(id); }

  bool is_stuck = false;
  std::map<wire::LaunchId, Position> positions;
};

// The real core of a node with two slots and a game of its own, whose controller and plugins are played by hand.
class ModelNode final : node::Machine {
 public:
  // The far end of one of the node's sockets.
  struct Peer {
    void send(const Json& frame);
    std::vector<Json> of(std::string_view type) const;

    World* world = nullptr;
    std::shared_ptr<Wire> wire;
    std::unique_ptr<MessageSocket> socket;
    std::vector<Json> frames;
    bool is_closed = false;
  };

  explicit ModelNode(bool has_commands = false);

  Json ask(Json request);  // Its reply, or null if that takes time.
  wire::LaunchId launch(const Json& more = {});
  Peer& connect_plugin(const wire::LaunchId& id);
  Peer& controller() { return controllers.back(); }

  World world;
  ModelJobRunner job_runner;
  ModelJournal journal;
  bool is_reachable = true;
  bool knows_token = true;
  std::vector<Time> dials;
  std::deque<Peer> controllers;

 private:
  std::unique_ptr<MessageSocket> connect(Peer& peer);

  wire::NodeStatus status() override { return {}; }
  bool is_free(uint16_t /*port*/) override { return true; }
  Result<> save(const node::State& /*state*/) override { return {}; }
  Result<> save(const node::Config& /*config*/) override { return {}; }
  void fetch(const wire::Build& build, std::function<void(const Result<>&)> done) override;
  void keep_only(const std::set<std::string>& /*builds*/) override {}
  void prepare_files(const node::SlotOccupant& /*occupant*/, const wire::ServerTemplate& /*server_template*/,
                     std::function<void(const Result<>&)> done) override {
    process_.post([done] { done({}); });
  }
  Result<node::ProcessId> start(const node::SlotOccupant& /*occupant*/,
                                const wire::StartRequest& /*start_request*/) override {
    return node::ProcessId();
  }
  void watch(const node::SlotOccupant& occupant, std::function<void(const AgentExit&)> ended) override {
    watched_[occupant.id] = std::move(ended);
  }
  Result<StartedFinisher> start_finisher(const node::Finisher& /*finisher*/) override { return StartedFinisher(); }
  AgentSigns signs_of(const node::SlotOccupant& /*occupant*/) override { return {}; }
  void ask_to_leave(const node::SlotOccupant& /*occupant*/) override {}
  void tell_deadline(const node::SlotOccupant& /*occupant*/, Time /*deadline*/) override {}
  void terminate(const node::SlotOccupant& occupant, bool by_force) override;

  Process process_{world};
  Random random_{1};
  std::deque<Peer> plugins_;
  std::map<wire::LaunchId, std::function<void(const AgentExit&)>> watched_;
  std::optional<node::NodeLink> link_;
  std::optional<node::ankor::Extension> ankor_;
};

}  // namespace fleet::test
