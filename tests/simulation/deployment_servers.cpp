// The machines, and the servers on them.

#include "simulation/deployment_simulation.h"
#include "wire/resources.h"

namespace fleet::test {

void DeploymentSimulation::dial(Process& process, Link& link, const Accept& accept,
                                const std::function<void(Dialled)>& done) {
  world_.after(latency(), process.guard([this, &link, accept, done] {
    Instance* instance = any_instance();
    if (instance == nullptr || world_.now() < link.unreachable_until) return done({.problem = "no route"});
    const auto wire = std::make_shared<Wire>(world_, [this] { return latency(); });
    link.wire = wire;
    // A real instance would first wait for its copy of the store.
    accept(*instance, [&] { return wire->end(1); }) ? done({wire->end(0)}) : done({.status = 503});
  }));
}

void DeploymentSimulation::ModelMachine::start_node() {
  constexpr PortRange kPorts{7000, 7011};
  if (is_dead) return;
  // Started with other flags, its slots' blocks of ports lie across those of the servers that it adopts.
  if (slots == 0 || studio_.random_.one_in(3)) slots = 1 + studio_.any(4);
  for (const auto& [launch, server] : servers) {
    ++studio_.totals_.adoptions;
    node::SlotOccupant& occupant = saved_.occupants[server.occupant.slot];
    if (occupant.id != launch) occupant = server.occupant;
    occupant.process = {.pid = 1};
  }
  const Accept accept = [](Instance& instance, const auto& socket) {
    instance.control.nodes.accept(kApp, socket(), {"192.0.2.1"});
    return true;
  };
  daemon_ = std::make_unique<Daemon>(studio_.world_);
  node::NodeLink::Host host{
      .identity = {.id = id, .instance_id = studio_.random_.uuid(), .location = location},
      .config = {.slots = node::even_slots(slots, kPorts), .controller = {"discovery"}},
      .spare_ports = kPorts,
      .dial = [this, accept](const auto& done) { studio_.dial(daemon_->process, link, accept, done); },
      .note = [](const LogEntry&) {}};
  node::NodeLink& core = daemon_->core.emplace(daemon_->process, *this, *node::read_state(to_json(saved_).dump()), host,
                                               studio_.random_.next());
  core.start(daemon_->ankor.emplace(daemon_->process, core, daemon_->job_runner, daemon_->journal,
                                    node::ankor::Extension::Host{.note = host.note}, 1));
  daemon_->tick.every(wire::kTickPeriod, [this] { daemon_->core->report_status(); });
}

void DeploymentSimulation::ModelMachine::kill_node(Millis down_for, bool loses_state) {
  if (!daemon_) return;
  daemon_.reset();
  if (loses_state) saved_ = {};
  studio_.excuse_for(0ms);
  studio_.world_.after(down_for, [this] { start_node(); });
}

void DeploymentSimulation::ModelMachine::die(bool is_noticed) {
  const auto sever = [&](const Link& one) {
    if (const auto wire = one.wire.lock()) wire->cut({false, is_noticed});
  };
  sever(link);
  for (const auto& [launch, server] : servers) sever(server.link);
  is_dead = true;
  daemon_.reset();
  servers.clear();
  studio_.excuse_for(0ms);
}

wire::NodeStatus DeploymentSimulation::ModelMachine::status() {
  return {studio_.world_.now() < disk_full_until ? "the disk is full" : ""};
}

Result<> DeploymentSimulation::ModelMachine::save(const node::State& state) {
  saved_ = state;
  return {};
}

void DeploymentSimulation::ModelMachine::fetch(const wire::Build& build, std::function<void(const Result<>&)> done) {
  const Millis takes = builds_.contains(build.sha256) ? 0ms : studio_.between(0ms, 3s);
  studio_.world_.after(takes, daemon_->process.guard([this, build, done = std::move(done)] {
    if (build.url.ends_with("missing")) return done(Error{"the server answered 404"});
    builds_.insert(build.sha256);
    done({});
  }));
}

void DeploymentSimulation::ModelMachine::keep_only(const std::set<std::string>& builds) {
  std::erase_if(builds_, [&](const std::string& hash) { return !builds.contains(hash); });
  for (const auto& [launch, server] : servers) {
    studio_.require(builds_.contains(server.occupant.build), "a build was removed from under its server");
  }
}

void DeploymentSimulation::ModelMachine::make_room(const node::SlotOccupant& /*occupant*/, const wire::Build& /*build*/,
                                                   std::function<void(const Result<>&)> done) {
  studio_.world_.after(studio_.between(0ms, 100ms), daemon_->process.guard([done = std::move(done)] { done({}); }));
}

Result<node::ProcessId> DeploymentSimulation::ModelMachine::start(const node::SlotOccupant& occupant,
                                                                  const wire::StartRequest& start_request) {
  studio_.check_slot(*this, occupant);
  Server& server = servers.try_emplace(occupant.id, studio_.world_, start_request, id.str(), location).first->second;
  server.occupant = occupant;
  studio_.start_agent(server, [this, launch = occupant.id] { end_server(launch, ExitStatus()); });
  return node::ProcessId{.pid = 1};
}

void DeploymentSimulation::ModelMachine::watch(const node::SlotOccupant& occupant,
                                               std::function<void(const AgentExit&)> ended) {
  if (!servers.contains(occupant.id)) return daemon_->process.post([ended] { ended({}); });
  daemon_->watching[occupant.id] = std::move(ended);
}

void DeploymentSimulation::ModelMachine::end_server(const wire::LaunchId& launch,
                                                    const std::optional<ExitStatus>& status) {
  const auto gone = servers.extract(launch);
  if (!daemon_ || !gone) return;
  if (const auto watcher = daemon_->watching.extract(gone.key())) {
    daemon_->process.post([ended = watcher.mapped(), status] { ended({status}); });
  }
}

void DeploymentSimulation::ModelMachine::ask_to_leave(const node::SlotOccupant& occupant) {
  if (!servers.contains(occupant.id)) return;
  Server& server = servers.at(occupant.id);
  studio_.world_.after(studio_.between(0ms, wire::kTickPeriod), server.process.guard([&server] {
    server.agent->step([](session::Server& core) { std::ignore = core.leave({}); });
  }));
}

void DeploymentSimulation::ModelMachine::terminate(const node::SlotOccupant& occupant, bool /*by_force*/) {
  if (!servers.contains(occupant.id)) return;
  studio_.check_stop(servers.at(occupant.id));
  end_server(occupant.id, ExitStatus());
}

void DeploymentSimulation::start_agent(Server& server, const Task& exit) {
  ++totals_.launches;
  check_launch(server);
  const wire::StartRequest& start_request = server.start_request;
  config::Config config;
  config.counters = planner::config_of(start_request.server_template).counters;
  config.integration.require_ready = true;
  config.health.check = config::Check::process;

  const Accept accept = [&start_request](Instance& instance, const auto& socket) {
    const auto holder = instance.control.tokens.holder_of(start_request.token);
    if (!holder || !instance.control.scaling.address_of(*holder)) return false;
    instance.service.gateway.accept(kApp, socket(), {.address = "192.0.2.1", .only_server = holder->server});
    return true;
  };
  const Task judge_stop = [this, &server] {
    if (server.agent->server().view()->stage.state != session::GameState::shutdown) check_stop(server);
  };
  ModelAgent::Hooks hooks{
      .dial = [this, &server, accept](const auto& done) { dial(server.process, server.link, accept, done); },
      .changed = [this, &server] { play(server); },
      .started =
          [this, &server] {
            server.boot.after(between(0ms, 1500ms), [this, &server] {
              const std::string& version = server.start_request.server_template.version;
              if (version.starts_with("exits")) return server.agent->end_game({1});
              if (version.starts_with("fades")) {
                server.boot.after(between(2500ms, 6s), [&server] { server.agent->end_game({1}); });
              }
              if (!version.starts_with("hangs")) server.agent->step(&session::Server::ready);
            });
          },
      .stopping_game = judge_stop,
      .finished = [&server, exit] { server.process.post(exit); }};
  server.agent = std::make_unique<ModelAgent>(
      server.process, start_request.role.server.str(), config, random_.next(), std::move(hooks),
      wire::Meta{{"deployment", start_request.role.deployment}, {"location", server.location}});
}

void DeploymentSimulation::play(Server& server) {
  for (const session::Session& session : server.agent->server().ledger().sessions()) {
    if (!server.playing.insert(session.id).second) continue;
    ++totals_.matches;
    const std::string& version = server.start_request.server_template.version;
    const bool crashes = version.starts_with("crashes") || version.starts_with("fades");
    world_.after(between(0ms, crashes ? 1s : 25s), server.process.guard([this, &server, crashes, id = session.id] {
      if (crashes) return server.agent->end_game({139, "SIGSEGV"});
      server.agent->step([&](session::Server& game) {
        game.ledger().sessions().size() == 1 && game.ledger().sessions().front().id == id&& random_.one_in(3)
            ? game.shutdown()
            : game.end_session(id);
      });
    }));
  }
}

}  // namespace fleet::test
