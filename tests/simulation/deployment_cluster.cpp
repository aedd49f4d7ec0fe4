// The cluster, and each instance's provider for it.

#include "service/providers/kubernetes/cluster_provider.h"
#include "simulation/deployment_simulation.h"

namespace fleet::test {

// The real rules for pods, with a watch that lags and requests that may be lost in place of HTTP.
class DeploymentSimulation::ModelProvider final : public kubernetes::ClusterProvider {
 public:
  ModelProvider(ModelCluster& cluster, Instance& instance)
      : ClusterProvider(instance.service.context, instance.control.cache), cluster_(cluster), watch_(instance.process) {
    place_.location = ModelCluster::kLocation;
    place_.capacity = planner::Resources::of_place(3);
    look_soon();
  }

  void look_soon() {
    if (!watch_.armed()) watch_.after(cluster_.studio_.latency(), [this] { look(); });
  }

  Result<> check(const std::string& /*app*/, const wire::StartRequest& /*start_request*/) const override { return {}; }

  void start(const std::string& app, const planner::Launch& launch, const wire::StartRequest& start_request) override {
    const planner::Replica* replica = cache_[app].find(launch.id);
    if (replica != nullptr && !replica->launch.withdrawn && !cluster_.loses_request()) cluster_.create(start_request);
  }

  Time follow(const std::string& app, const planner::Plan& plan, planner::PlanClock clock) override {
    resends_.forget_old(clock.now());
    for (const kubernetes::PodAction& action : reconcile(pods_of(app), store_id(app), cache_[app], plan, clock)) {
      if (!resends_.is_due(cat(static_cast<int>(action.kind), action.server), clock.now())) continue;
      if (cluster_.loses_request()) continue;
      const planner::Replica* replica = cache_[app].find(action.server);
      if (cluster_.pods.contains(action.server)) {
        cluster_.carry_out(action);
      } else if (replica != nullptr && pods_of(app).find(action.server) == nullptr) {
        context_.scheduler.post([this, app, launch = replica->launch.id] { cache_.end_launch(app, launch, ""); });
      }
    }
    return std::min(clock.next(), resends_.next());
  }

 private:
  void look() {
    const bool is_away = context_.now() < cluster_.unreachable_until_;
    place_.unavailable = is_away ? "its API server does not answer" : "";
    place_.cut_off_at = is_away ? std::min(place_.cut_off_at, context_.now()) : kNever;
    cache_.set_place(place_);
    if (is_away) return watch_.at(cluster_.unreachable_until_, [this] { look(); });

    std::vector<ServerId> gone;
    for (const auto& [id, pod] : pods_of(kApp).all()) {
      if (!cluster_.pods.contains(id)) gone.push_back(id);
    }
    for (const ServerId& id : gone) set_pod(kApp, id, std::nullopt);
    for (const auto& [id, pod] : cluster_.pods) set_pod(kApp, id, pod.facts);
  }

  ModelCluster& cluster_;
  Timer watch_;
  planner::Place place_ = kubernetes::cluster_place();
  deployments::ResendLimiter resends_;
};

void DeploymentSimulation::ModelCluster::equip(Instance& instance) {
  instance.pods = std::make_unique<ModelProvider>(*this, instance);
  instance.control.scaling.add_provider(kubernetes::kProvider, *instance.pods);
}

void DeploymentSimulation::ModelCluster::publish() {
  for (const auto& instance : studio_.instances_) {
    if (instance) static_cast<ModelProvider&>(*instance->pods).look_soon();
  }
}

bool DeploymentSimulation::ModelCluster::loses_request() {
  return studio_.world_.now() < unreachable_until_ || (!studio_.calm_ && studio_.random_.one_in(10));
}

void DeploymentSimulation::ModelCluster::add_machine(int64_t slots) {
  machines_.push_back({.name = cat("k", machines_.size()), .slots = slots});
}

void DeploymentSimulation::ModelCluster::cordon_any(bool is_cordoned) {
  Machine& machine = machines_[studio_.any(machines_.size())];
  machine.is_cordoned = is_cordoned;
  for (auto& [id, pod] : pods) {
    if (pod.facts.machine == machine.name) pod.facts.is_cordoned = is_cordoned;
  }
  publish();
}

void DeploymentSimulation::ModelCluster::create(const wire::StartRequest& start_request) {
  const ServerId& id = start_request.role.server;
  studio_.require(!pods.contains(id), "a server was started twice");
  Pod& pod = pods[id];
  pod.facts = {.launch = start_request.id, .role = start_request.role, .grace = 1h};
  pod.files.start_request = start_request;
  pod.fits_nowhere = !studio_.calm_ && studio_.random_.one_in(15);
  studio_.world_.after(studio_.between(0ms, studio_.random_.one_in(5) ? 8s : 200ms), [this, id] { schedule(id); });
  publish();
}

void DeploymentSimulation::ModelCluster::carry_out(const kubernetes::PodAction& action) {
  using Kind = kubernetes::PodAction::Kind;
  kubernetes::Pod& facts = pods.at(action.server).facts;
  if (action.kind == Kind::remove) return terminate(action.server, action.grace.value_or(facts.grace));
  facts.is_marked = action.kind == Kind::mark;
  publish();
}

void DeploymentSimulation::ModelCluster::schedule(const ServerId& id) {
  if (!pods.contains(id)) return;
  Pod& pod = pods.at(id);
  const auto machine = std::ranges::find_if(machines_, [this](const Machine& one) {
    const auto is_on_it = [&](const auto& entry) { return entry.second.facts.machine == one.name; };
    return !one.is_cordoned && std::ranges::count_if(pods, is_on_it) < one.slots;
  });
  pod.facts.lacks_room = pod.fits_nowhere || machine == machines_.end();
  pod.facts.waiting_reason = pod.facts.lacks_room ? "Unschedulable" : "";
  publish();
  if (pod.facts.lacks_room) return studio_.world_.after(1s, [this, id] { schedule(id); });
  pod.facts.machine = machine->name;
  pod.facts.address = "192.0.2.1";
  studio_.world_.after(studio_.between(0ms, 2s), [this, id] { start_container(id); });
}

void DeploymentSimulation::ModelCluster::start_container(const ServerId& id) {
  if (!pods.contains(id)) return;
  Pod& pod = pods.at(id);
  if (pod.files.start_request.server_template.version.starts_with("missing")) {
    pod.facts.exit_reason = "ErrImagePull";
    return publish();
  }
  ++studio_.totals_.pods;
  pod.server = std::make_unique<Server>(studio_.world_, pod.files, pod.facts.machine, std::string(kLocation));
  studio_.start_agent(*pod.server, [this, id] { end_container(id, 0); });
}

void DeploymentSimulation::ModelCluster::end_container(const ServerId& id, int status) {
  Pod& pod = pods.at(id);
  if (pod.facts.is_terminating) return erase(id);
  pod.facts.exit_reason = cat("its container game exited with status ", status);
  pod.facts.game_exit = ExitStatus{status};
  pod.server.reset();
  publish();
}

// The agent takes SIGTERM as a request to leave. What still runs at the end of the grace is killed.
void DeploymentSimulation::ModelCluster::terminate(const ServerId& id, Seconds grace) {
  Pod& pod = pods.at(id);
  if (!pod.server) return erase(id);
  if (std::exchange(pod.facts.is_terminating, true)) return;  // A kubelet keeps to the first grace.
  pod.facts.grace = grace;
  Server& server = *pod.server;
  server.process.post([&server] { server.agent->step([](session::Server& core) { std::ignore = core.leave({}); }); });
  studio_.world_.after(grace, server.process.guard([this, &server, id] {
    studio_.check_stop(server);
    studio_.require(server.files.replays.empty(), "a pod was killed with a replay, short of its grace");
    erase(id);
  }));
  publish();
}

void DeploymentSimulation::ModelCluster::erase(const ServerId& id) {
  pods.erase(id);
  publish();
}

void DeploymentSimulation::ModelCluster::inject_fault() {
  if (pods.empty() || studio_.random_.one_in(5)) {
    unreachable_until_ = studio_.world_.now() + studio_.between(0ms, 30s);
    return publish();
  }
  const ServerId id = std::next(pods.begin(), static_cast<ptrdiff_t>(studio_.any(pods.size())))->first;
  const Pod& pod = pods.at(id);
  const size_t fault = studio_.any(5);
  if (fault == 0 || (fault == 2 && pod.server)) studio_.write_off(pod.facts.launch);
  if (fault == 0) return erase(id);                       // Its machine is deleted.
  if (fault == 1) return terminate(id, pod.facts.grace);  // It is evicted, whatever its mark.
  if (!pod.server) return;
  if (fault != 2) return studio_.strike_server(*pod.server, nullptr);
  studio_.crashed_versions_.insert(pod.files.start_request.server_template.version);
  end_container(id, 137);
}

}  // namespace fleet::test
