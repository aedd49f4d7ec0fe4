// The machines, on which the real core of a node runs.

#include "simulation/deployment_simulation.h"
#include "wire/resources.h"

namespace fleet::test {

void DeploymentSimulation::ModelMachine::find_what_state_lacks() {
  for (const auto& [launch, server] : servers) {
    ++studio_.totals_.adoptions;
    node::SlotOccupant& occupant = saved_.occupants[server.occupant.slot];
    if (occupant.id != launch) occupant = server.occupant;
    occupant.process = {.pid = 1};
  }
  for (const auto& [launch, files] : disk) {
    const auto occupant = saved_.occupants.find(files.occupant.slot);
    const bool is_slot_taken = occupant != saved_.occupants.end();
    if (!files.has_work_left() || (is_slot_taken && occupant->second.id == launch)) continue;
    if (saved_.finishers.try_emplace(launch, node::Finisher{files.occupant, studio_.world_.now(), !is_slot_taken})
            .second) {
      finishers.erase(launch);
    }
  }
}

void DeploymentSimulation::ModelMachine::start_node() {
  if (is_dead || daemon_) return;
  // Started with other flags, its slots' blocks of ports lie across those of the servers that it adopts.
  if (slots == 0 || studio_.random_.one_in(3)) slots = 1 + studio_.any(4);
  const PortRange ports = slots % 2 == 0 ? PortRange{7000, 7011} : PortRange{7003, 7014};
  find_what_state_lacks();
  const std::string run = studio_.random_.uuid();
  daemon_ = std::make_unique<Daemon>(studio_.world_);
  node::NodeLink::Host host{.identity = {.id = id, .instance_id = run, .location = location},
                            .config = {.slots = node::even_slots(slots, ports), .controller = {"discovery"}},
                            .supply = {ports},
                            .dial = [this, run](const auto& done) { dial(run, done); },
                            .note = [](const LogEntry&) {},
                            .welcomed = [this] { was_welcomed = true; }};
  node::NodeLink& core = daemon_->core.emplace(daemon_->process, *this, *node::read_state(to_json(saved_).dump()), host,
                                               studio_.random_.next());
  core.start(daemon_->ankor.emplace(daemon_->process, core, daemon_->job_runner, daemon_->journal,
                                    node::ankor::Extension::Host{.note = host.note}, 1));
  daemon_->tick.every(wire::kTickPeriod, [this] { daemon_->core->tick(); });
  core.take_notice(reclaimed_at_);
}

void DeploymentSimulation::ModelMachine::dial(const std::string& attempt, const std::function<void(Dialled)>& done) {
  const bool must_join = !join_token.empty() && own_token_.empty();
  if (Instance* instance = must_join ? studio_.any_instance() : nullptr) {
    instance->control.machine_tokens.join(join_token, attempt,
                                          [this, inbox = daemon_->process.inbox()](const Result<std::string>& token) {
                                            if (token && !studio_.random_.one_in(5)) {
                                              inbox([this, token] { own_token_ = *token; });
                                            }
                                          });
  }
  if (must_join) return daemon_->process.post([done] { done({.problem = "it has yet to join"}); });

  const Accept accept = [this](Instance& instance, const auto& socket) {
    if (const auto holder = instance.control.machine_tokens.holder_of(own_token_); !holder && !join_token.empty()) {
      link.refusal = holder.error().code == "not_found" ? 503 : 401;
      return false;
    }
    instance.control.nodes.accept(kApp, socket(),
                                  {.address = "192.0.2.1", .only_id = join_token.empty() ? "" : id.str()});
    return true;
  };
  studio_.dial(daemon_->process, link, accept, done);
}

void DeploymentSimulation::ModelMachine::take_notice(Time reclaimed_at) {
  reclaimed_at_ = reclaimed_at;
  if (daemon_) daemon_->core->take_notice(reclaimed_at);
}

void DeploymentSimulation::ModelMachine::kill_node(Millis down_for, bool loses_state) {
  if (!daemon_) return;
  daemon_.reset();
  if (loses_state) saved_ = {};
  studio_.excuse_for(0ms);
  studio_.world_.after(down_for, [this] { start_node(); });
}

void DeploymentSimulation::ModelMachine::lose_power(Millis down_for) {
  kill_node(down_for, false);
  servers.clear();
  finishers.clear();
  studio_.excuse_for(0ms);
}

void DeploymentSimulation::ModelMachine::wipe_disk() {
  for (const auto& [launch, files] : disk) studio_.write_off(launch);
  disk.clear();
  builds_.clear();
  saved_ = {};
}

void DeploymentSimulation::ModelMachine::reinstall(Millis down_for) {
  lose_power(down_for);
  wipe_disk();
}

void DeploymentSimulation::ModelMachine::rename(std::string name, Millis down_for) {
  kill_node(down_for, false);
  id = wire::NodeId(std::move(name));
  for (auto& [launch, server] : servers) server.machine = id.str();
}

// It has only the builds that it runs, and gets no other. Only one machine is slow at a time.
void DeploymentSimulation::ModelMachine::slow_down(Millis duration) {
  const Time now = studio_.world_.now();
  if (std::ranges::any_of(studio_.machines_, [&](const auto& one) { return now < one->slow_until; })) return;
  slow_until = now + duration;
  studio_.excuse_for(0ms);
  std::erase_if(builds_, [this](const std::string& hash) {
    return std::ranges::none_of(saved_.occupants, [&](const auto& entry) { return entry.second.build == hash; }) &&
           std::ranges::none_of(servers, [&](const auto& entry) { return entry.second.occupant.build == hash; });
  });
}

void DeploymentSimulation::ModelMachine::copy_state_of(const ModelMachine& original, bool has_its_servers) {
  saved_ = has_its_servers ? original.saved_ : node::State{.membership = original.saved_.membership};
}

void DeploymentSimulation::ModelMachine::die(bool is_noticed) {
  const auto sever = [&](const Link& one) {
    if (const auto wire = one.wire.lock()) wire->cut({false, is_noticed});
  };
  sever(link);
  for (const auto& [launch, server] : servers) sever(server.link);
  for (const auto& [launch, server] : finishers) sever(server.link);
  is_dead = true;
  daemon_.reset();
  servers.clear();
  finishers.clear();
  wipe_disk();
  studio_.excuse_for(0ms);
}

wire::NodeStatus DeploymentSimulation::ModelMachine::status() {
  wire::NodeStatus now{studio_.world_.now() < disk_full_until ? "the disk is full" : ""};
  for (const auto& [hash, pace] : daemon_->downloads) {
    now.downloads[hash] = "downloading";
    if (pace.is_slow()) now.slow_downloads.insert(hash);
  }
  return now;
}

Result<> DeploymentSimulation::ModelMachine::save(const node::State& state) {
  saved_ = state;
  return {};
}

void DeploymentSimulation::ModelMachine::fetch(const wire::Build& build, std::function<void(const Result<>&)> done) {
  if (builds_.contains(build.sha256)) return daemon_->process.post([done] { done({}); });
  download(build, done);
}

void DeploymentSimulation::ModelMachine::download(const wire::Build& build,
                                                  const std::function<void(const Result<>&)>& done) {
  const Time now = studio_.world_.now();
  daemon_->downloads[build.sha256].add({.at = now});
  if (now < slow_until) {
    daemon_->process.post([this] { daemon_->core->report_status(); });
    return studio_.world_.after(1s, daemon_->process.guard([this, build, done] { download(build, done); }));
  }

  studio_.world_.after(studio_.between(0ms, 3s), daemon_->process.guard([this, build, done] {
    daemon_->downloads.erase(build.sha256);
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

void DeploymentSimulation::ModelMachine::prepare_files(const node::SlotOccupant& /*occupant*/,
                                                       const wire::ServerTemplate& /*server_template*/,
                                                       std::function<void(const Result<>&)> done) {
  studio_.world_.after(studio_.between(0ms, 100ms), daemon_->process.guard([this, done = std::move(done)] {
    if (studio_.world_.now() < copies_fill_disk_until) disk_full_until = studio_.world_.now() + 2s;
    done(studio_.world_.now() < disk_full_until ? Error{"the copy does not fit"} : Result<>());
  }));
}

Result<node::ProcessId> DeploymentSimulation::ModelMachine::start(const node::SlotOccupant& occupant,
                                                                  const wire::StartRequest& start_request) {
  studio_.check_slot(*this, occupant);
  Files& files = disk[occupant.id];
  files.start_request = start_request;
  files.occupant = occupant;
  Server& server = servers.try_emplace(occupant.id, studio_.world_, files, id.str(), location).first->second;
  studio_.start_agent(server, [this, launch = occupant.id] { end_server(launch, ExitStatus()); });
  return node::ProcessId{.pid = 1};
}

Result<node::Machine::StartedFinisher> DeploymentSimulation::ModelMachine::start_finisher(
    const node::Finisher& finisher) {
  const wire::LaunchId& launch = finisher.launch.id;
  studio_.require(!finishers.contains(launch) && !servers.contains(launch), "a launch has two agents");
  Server& server = finishers.try_emplace(launch, studio_.world_, disk.at(launch), id.str(), location).first->second;
  server.is_finisher = true;
  std::string& token = server.start_request.token;
  token.replace(token.rfind('/') + 1, std::string::npos, studio_.random_.uuid());
  studio_.start_agent(server, [this, launch] { end_server(launch, ExitStatus()); });
  return StartedFinisher{{.pid = 2}, token};
}

node::Machine::AgentSigns DeploymentSimulation::ModelMachine::signs_of(const node::SlotOccupant& occupant) {
  const auto files = disk.find(occupant.id);
  return files == disk.end() ? AgentSigns() : AgentSigns{files->second.idle_beat, files->second.has_some_in_slot()};
}

node::Machine::AgentExit DeploymentSimulation::ModelMachine::exit_of(const wire::LaunchId& launch,
                                                                     const std::optional<ExitStatus>& status) {
  return {.status = status, .has_work_left = disk.contains(launch) && disk.at(launch).has_work_left()};
}

void DeploymentSimulation::ModelMachine::watch(const node::SlotOccupant& occupant,
                                               std::function<void(const AgentExit&)> ended) {
  if (!servers.contains(occupant.id) && !finishers.contains(occupant.id)) {
    return daemon_->process.post([ended, exit = exit_of(occupant.id, std::nullopt)] { ended(exit); });
  }
  daemon_->watching[occupant.id] = std::move(ended);
}

void DeploymentSimulation::ModelMachine::end_server(const wire::LaunchId& launch,
                                                    const std::optional<ExitStatus>& status) {
  const auto gone = servers.contains(launch) ? servers.extract(launch) : finishers.extract(launch);
  if (!daemon_ || !gone) return;
  if (const auto watcher = daemon_->watching.extract(gone.key())) {
    daemon_->process.post([ended = watcher.mapped(), exit = exit_of(gone.key(), status)] { ended(exit); });
  }
}

void DeploymentSimulation::ModelMachine::ask_to_leave(const node::SlotOccupant& occupant) {
  if (!servers.contains(occupant.id) || servers.at(occupant.id).agent->server().status().leaving) return;
  Server& server = servers.at(occupant.id);
  studio_.world_.after(studio_.between(0ms, wire::kTickPeriod), server.process.guard([&server] {
    server.agent->step([](session::Server& core) { std::ignore = core.leave({}); });
  }));
}

void DeploymentSimulation::ModelMachine::tell_deadline(const node::SlotOccupant& occupant, Time deadline) {
  if (!servers.contains(occupant.id) || servers.at(occupant.id).deadline == deadline) return;
  Server& server = servers.at(occupant.id);
  server.deadline = deadline;
  server.earliest_deadline = std::min(server.earliest_deadline, deadline);
  server.process.post(
      [&server] { server.agent->step([&](session::Server& core) { core.leave_by(server.deadline); }); });
}

void DeploymentSimulation::ModelMachine::terminate(const node::SlotOccupant& occupant, bool /*by_force*/) {
  if (servers.contains(occupant.id)) studio_.check_stop(servers.at(occupant.id));
  end_server(occupant.id, ExitStatus());
}

}  // namespace fleet::test
