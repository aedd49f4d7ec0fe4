// The run as a whole: what operators and callers do.

#include "simulation/deployment_simulation.h"

namespace fleet::test {

namespace {

constexpr Millis kBusyTime = 60s;
// Past the longest cut, the silence that shows it, the longest redial, and the longest wait after a failed start.
constexpr Millis kLongestSettling = 400s;

}  // namespace

void DeploymentSimulation::build_hosts() {
  for (size_t count = cloud_ ? 1 : 1 + any(3); count > 0; --count) {
    if (cluster_) {
      cluster_->add_machine(random_.between(1, 3));
      continue;
    }
    machines_.push_back(
        std::make_unique<ModelMachine>(*this, cat("n", machines_.size()), machines_.size() == 1 ? "west" : "east"));
    machines_.back()->start_node();
  }
}

std::string DeploymentSimulation::run() {
  if (cloud_) {
    equip_ = [this](Instance& instance) { cloud_->equip(instance); };
  } else if (seed_ % 3 == 0) {
    cluster_.emplace(*this);
    equip_ = [this](Instance& instance) { cluster_->equip(instance); };
  }
  instances_.resize(1 + any(2));
  for (size_t slot = 0; slot < instances_.size(); ++slot) start_instance(slot);
  world_.run_for(2s);  // So that no early fault looks like the start's doing.
  build_hosts();
  watch_mending();
  for (size_t count = random_.one_in(4) ? 2 : 1; games_.size() < count;) {
    games_.push_back({cat("game", games_.size()), random_.between(1, cloud_ ? 8 : 4), random_.between(0, 2),
                      random_.between(1, 2), random_.one_in(3), random_.one_in(4), !random_.one_in(3)});
    world_.after(1s, [this, game = games_.back()] { deploy(game, random_.one_in(8) ? "hangs" : "good"); });
  }

  run_through_faults();
  calm_ = true;
  if (cluster_) cluster_->add_machine(100);  // Its autoscaler catches up.

  settle();
  if (failure_.empty() && seed_ % 5 == 0) check_restart();
  if (failure_.empty()) crowd_out_first_game();
  if (failure_.empty()) check_scaling_up();
  if (failure_.empty()) settle();
  if (failure_.empty() && keeps_previous()) release_among_old_clients();
  if (failure_.empty()) cloud_ ? go_through_ordeal_with_cloud() : go_through_ordeal();
  if (failure_.empty()) settle();
  return failure_;
}

// Half the faults strike just as something is under way.
void DeploymentSimulation::run_through_faults() {
  const int spells = cloud_ ? 3 : 1;  // Machines take longer to come and go.
  const Millis busy_time = spells * kBusyTime;
  for (int count = 0; count < 16 * spells; ++count) {
    const Millis when = between(1s, busy_time);
    world_.after(when, [this] { random_.one_in(3) ? operate() : ask_for_match(); });
    if (random_.one_in(2)) {
      world_.after(random_.one_in(2) ? when + between(0ms, 80ms) : between(0ms, busy_time), [this] { inject_fault(); });
    }
  }
  world_.run_for(busy_time + 1s);
}

void DeploymentSimulation::settle() {
  // Twice in a row, so that a fleet which only passes through the right state does not count.
  std::string amiss;
  int times_right = 0;
  // A claim that the store came back with waits longer for an agent that has gone.
  const Millis settling = claims_in_doubt_.empty()
                              ? kLongestSettling
                              : kLongestSettling + service::AllocationClaims::kAbandonInheritedAfter;
  const Time end = world_.now() + settling + (cloud_ ? kLongestSettling : 0ms);
  // A machine that has lost both its name and its state is another, whose matches are lost once it is forgotten.
  Millis time_to_forget = 0ms;
  while (times_right < 2 && failure_.empty() && world_.now() < end + time_to_forget) {
    mend_deployments();
    world_.run_for(7s);
    amiss = what_is_amiss();
    time_to_forget = amiss.empty() ? planner::kNodeKeptWhileAway : 0ms;
    if (amiss.empty()) amiss = what_is_undelivered();
    times_right = amiss.empty() ? times_right + 1 : 0;
  }
  require(times_right == 2, "the fleet has not reached what is wanted: " + amiss);
}

// The second deployment's buffer takes every slot that it may.
void DeploymentSimulation::crowd_out_first_game() {
  if (games_.size() < 2 || cluster_) return;
  for (const Game& game : games_) {
    edit(game, [ready = &game == &games_.front() ? 0 : 10](planner::Deployment& one) {
      if (one.stage != planner::Stage::complete) return Result<>();
      one.policy = *planner::rescaled(one.policy, {{"ready", ready}, {"min", 0}});
      return Result<>();
    });
  }
  world_.run_for(20s);
}

// The busy time is too short for many releases, so few of its matches can name a previous version.
void DeploymentSimulation::release_among_old_clients() {
  deploy(games_.front(), "good");
  world_.run_for(1s);
  settle();
  for (int count = 0; count < 3; ++count) start_matches();
  world_.run_for(20s);
  settle();
}

Instance* DeploymentSimulation::any_instance() {
  Instance* instance = instances_[any(instances_.size())].get();
  return instance != nullptr && instance->store.available() && !instance->process.is_paused() ? instance : nullptr;
}

void DeploymentSimulation::deploy(const Game& game, std::string_view behaviour, const Json& in_scale) {
  const std::string number = cat(++serial_);
  Json scale{{"ready", random_.one_in(5) ? Json("30%") : Json(random_.between(0, cloud_ ? 6 : 2))},
             {"min", random_.between(0, 1)},
             {"max", game.max},
             {"downAfterSeconds", random_.between(0, 6)}};
  scale.merge(in_scale);
  if (game.scales_by_counter) scale.add("counter", "sessions");
  Json file{{"name", game.name},
            {"version", cat(behaviour, "-", number)},
            {"command", Json::array().push("./game")},
            {"ports", Json::array().push("game").push("query")},
            {"config", {{"counters", Json::array().push({{"name", "sessions"}, {"capacity", game.sessions}})}}},
            {"scale", scale},
            {"locations", game.has_locations ? Json{{"east", Json::object()}, {"west", Json::object()}} : Json()},
            {"rollout", {{"surge", game.surge}, {"canary", random_.one_in(4) ? 30 : 0}, {"readyTimeoutSeconds", 15}}}};
  if (cloud_) file.set("spot", true);
  if (keeps_previous()) file.at("rollout").set("keepPreviousSeconds", random_.between(10, 90));
  if (game.has_replays) {
    file.at("config").set("artifacts", Json{{"paths", Json::array().push("replays")}, {"url", "https://example.com"}});
  }
  if (cluster_) {
    file.merge(*Json::parse(R"({"provider": "kubernetes", "agent": "entrypoint",
                                "template": {"spec": {"containers": [{"name": "game", "image": "game"}]}}})"));
    file.at("config").set("stop", Json{{"termTimeoutSeconds", 1}});  // Shorter than a match.
  } else {
    file.set("build", Json{{"url", cat("https://example.com/", behaviour)},
                           {"sha256", std::string(64 - number.size(), '0') + number}});
  }
  if (Instance* instance = any_instance()) {
    ++totals_.revisions;
    instance->control.deployments.apply(kApp, *instance->control.scaling.read_file(file), [](const auto&) {});
  }
}

void DeploymentSimulation::edit(const Game& game, const deployments::Deployments::Edit& change) {
  if (Instance* instance = any_instance()) {
    instance->control.deployments.edit(kApp, game.name, change, [](const auto&) {});
  }
}

void DeploymentSimulation::forget(const wire::NodeId& id) {
  Instance* instance = any_instance();
  const planner::Node* node = instance != nullptr ? instance->control.cache[kApp].find_node(id) : nullptr;
  if (node == nullptr) return;
  if (!node->connected()) written_off_.insert(node->servers.begin(), node->servers.end());
  if (cloud_ && !node->connected()) cloud_->write_off(id);
  instance->control.deployments.forget_node(kApp, id, [](const auto&) {});
}

void DeploymentSimulation::operate() {
  using planner::Deployment;
  constexpr std::array kBehaviours = {"good", "good", "good", "missing", "hangs", "exits", "fades", "crashes"};
  const Game& game = games_[any(games_.size())];
  const Time now = world_.now();
  const size_t deed = any(cluster_ ? 15 : 16);
  if (deed == 15) return forget(machines_[any(machines_.size())]->id);  // Even one that will be back.
  if (deed < kBehaviours.size()) return deploy(game, kBehaviours[deed]);
  if (deed == 8) return edit(game, [now](Deployment& one) { return one.roll_back_on_request(now); });
  if (deed == 9) return edit(game, [now](Deployment& one) { return one.promote(now); });
  if (deed <= 11) {
    return edit(game, [removes = deed == 10 && random_.one_in(2), ready = random_.between(0, 5)](Deployment& one) {
      one.policy = *planner::rescaled(one.policy, {{"ready", ready}});
      if (removes) one.stage = planner::Stage::removing;
      return Result<>();
    });
  }
  if (Instance* instance = any_instance()) {
    totals_.drains += deed == 14 ? 0 : 1;
    if (cluster_) return cluster_->cordon_any(deed != 14);
    const planner::Drain drain{cloud_ && deed == 13 ? now + between(0ms, 90s) : kNever};
    instance->control.deployments.set_drain(kApp, machines_[any(machines_.size())]->id,
                                            deed != 14 ? std::optional(drain) : std::nullopt, [](const auto&) {});
  }
}

void DeploymentSimulation::ask_for_match() {
  Instance* instance = any_instance();
  if (instance == nullptr) return;
  matchmaker::Filters filters;
  if (random_.one_in(4)) filters.meta["location"] = random_.one_in(2) ? "east" : "west";
  const planner::Deployment* first = instance->control.cache[kApp].find_deployment(games_.front().name);
  const planner::Revision* previous = first != nullptr ? first->previous(world_.now()) : nullptr;
  if (previous != nullptr && random_.one_in(2)) filters.version = previous->server_template.version;
  if (random_.one_in(4)) {
    const Json wanted{{"version", filters.version}, {"meta", filters.meta}};
    const Json body{{"ticketId", cat("t", ++serial_)}, {"sessionSize", 1}, {"filters", wanted}};
    matchmaker::Ticket ticket = *read_json(body, matchmaker::read_ticket);
    instance->service.tickets.create(kBackend, ticket, {}, [](const auto&) {});
    return world_.after(20s, [this, id = ticket.id] {
      for (const auto& one : instances_) {
        if (one) one->service.tickets.cancel(kBackend, id, [](const auto&) {});
      }
    });
  }
  instance->service.allocator.allocate(kApp, cat("k", ++serial_), {.claims = {{"sessions", 1}}}, filters,
                                       {[](const auto&) {}}, between(0ms, 15s));
}

}  // namespace fleet::test
