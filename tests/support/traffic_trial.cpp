#include "support/traffic_trial.h"

#include <cmath>

#include "service/planner_fixture.h"

namespace fleet::planner {

namespace {

class Run {
 public:
  Run(const TrafficTrial& trial, const std::string& scale) : trial_(trial), random_(trial.seed) {
    fixture_.deploy(cat(R"({"scale": {"max": 100000, )", scale, "}}"));
    if (rents()) {
      fixture_.add_groups(cat(R"([{"name": "cloud", "max": 1000, "size": {"slots": )", trial.machine_slots, "}}]"));
    } else {
      fixture_.fleet.set_place({.provider = "nodes",
                                .id = place_,
                                .is_elastic = true,
                                .capacity = Resources::of_place(100'000),
                                .cut_off_at = kNever});
    }
    draw_matches();
  }

  TrafficTrial::Outcome play() {
    for (Time next = began_; next < began_ + trial_.length;) {
      const std::chrono::duration<double, std::ratio<3600>> passed = next - std::exchange(fixture_.now, next);
      outcome_.idle_hours += passed.count() * static_cast<double>(std::ssize(servers_) - playing_);
      while (!due_.empty() && due_.begin()->first <= next) due_.extract(due_.begin()).mapped()();
      serve();
      next = replan();
      if (!due_.empty()) next = std::min(next, due_.begin()->first);
    }
    return outcome_;
  }

 private:
  enum class Game : uint8_t { starting, ready, playing };

  bool rents() const { return trial_.machine_slots > 0; }
  double chance() { return static_cast<double>(random_.between(1, INT32_MAX)) / INT32_MAX; }

  // All at the start, so that every scale meets the same matches.
  void draw_matches() {
    double until_next = -std::log(chance());
    for (Millis time = 0s; time < trial_.length; time += 10ms) {
      until_next -= trial_.matches_per_second(std::chrono::duration<double, std::ratio<3600>>(time).count()) / 100;
      while (until_next <= 0) {
        const auto lasts = std::chrono::round<Millis>(trial_.match_length * (0.5 + chance()));
        const bool is_judged = time < trial_.unjudged_from || time > trial_.unjudged_from + trial_.start_time;
        due_.emplace(began_ + time, [this, lasts, is_judged] { arrive(lasts, is_judged); });
        until_next -= std::log(chance());
      }
    }
  }

  void arrive(Millis lasts, bool is_judged) {
    outcome_.matches += is_judged ? 1 : 0;
    outcome_.waited += is_judged && ready_.size() <= waiting_.size() ? 1 : 0;
    waiting_.push_back(lasts);
  }

  void serve() {
    for (; !waiting_.empty() && !ready_.empty(); waiting_.pop_front()) {
      const ServerId id = *ready_.begin();
      ++playing_;
      report(id, Game::playing);
      due_.emplace(fixture_.now + waiting_.front(), [this, id] {
        --playing_;
        trial_.restarts ? start(id) : report(id, Game::ready);
      });
    }
  }

  void start(const ServerId& id) {
    report(id, Game::starting);
    due_.emplace(fixture_.now + trial_.start_time, [this, id] {
      if (servers_.contains(id)) report(id, Game::ready);
    });
  }

  void report(const ServerId& id, Game game) {
    service::Server& server = servers_[id];
    if (game == Game::starting || server.status.lifecycle.state == wire::State::draining) {
      server.rotation_since = fixture_.now;
    }
    server.status.in_use = game == Game::playing;
    server.status.lifecycle = game == Game::starting ? wire::Lifecycle{wire::State::draining, wire::Reason::booting}
                                                     : wire::Lifecycle{wire::State::ready, wire::Reason::none};
    ready_.erase(id);
    if (game == Game::ready) ready_.insert(id);
    fixture_.fleet.set_server(id, &server, fixture_.now);
  }

  // Answers when the next plan is due.
  Time replan() {
    Plan plan = fixture_.plan(waiting_.empty() ? matchmaker::Waiting()
                                               : matchmaker::Waiting{{{"game", 1}, std::ssize(waiting_)}});
    fixture_.commit(plan);
    for (const ServerId& id : plan.dismissed) end(id);
    for (const ServerId& id : plan.withdrawn) {
      if (!servers_.at(id).status.in_use) end(id);
    }
    for (Launch& launch : plan.starts) {
      const ServerId id = launch.role.server = ServerId(cat(++fixture_.serial));
      launch.id = wire::LaunchId(id.str());
      fixture_.fleet.set_launch(id, launch, fixture_.now);
      show(launch, true);
      start(id);
    }
    outcome_.most_servers = std::max<int64_t>(outcome_.most_servers, std::ssize(servers_));
    follow(plan.machines);
    const bool has_changed =
        !plan.starts.empty() || !plan.amended.empty() || !plan.machines.amended.empty() || !plan.machines.adds.empty();
    return has_changed ? fixture_.now : plan.reconsider_at;
  }

  void show(const Launch& launch, bool runs) {
    const ServerId& id = launch.role.server;
    if (!rents()) {
      const auto seen = runs ? std::optional(Observation{Observation::Phase::running}) : std::nullopt;
      return fixture_.fleet.set_observation(id, launch.id, seen, fixture_.now);
    }
    NodeRecord& node = fixture_.nodes.at(launch.node.str());
    node.occupied.erase(id.str());
    if (runs) node.occupied[id.str()] = {.state = wire::SlotState::running, .launch = launch.id};
    fixture_.fleet.set_node(launch.node, node, kNever, fixture_.now);
  }

  void end(const ServerId& id) {
    const Launch launch = fixture_.fleet.find(id)->launch;
    fixture_.fleet.set_launch(id, std::nullopt, fixture_.now);
    show(launch, false);
    servers_.erase(id);
    ready_.erase(id);
  }

  void follow(const MachinePlan& plan) {
    FleetState& fleet = fixture_.fleet;
    for (const std::string& group : plan.adds) {
      const std::string name = cat(group, "-", ++fixture_.serial);
      const Machine added{.group = group, .created_at = fixture_.now, .is_listed = true, .was_listed = true};
      fleet.set_machine(wire::NodeId(name), added, fixture_.now);
      due_.emplace(fixture_.now + trial_.boot_time, [this, name] { fixture_.add_node(name, trial_.machine_slots); });
    }
    for (const wire::NodeId& name : plan.to_remove) {
      fleet.set_node(name, std::nullopt, fixture_.now, fixture_.now);
      fleet.set_machine(name, std::nullopt, fixture_.now);
    }
    outcome_.most_machines = std::max<int64_t>(outcome_.most_machines, std::ssize(fleet.machines()));
  }

  const TrafficTrial& trial_;
  Random random_;
  Fixture fixture_;
  const Time began_ = fixture_.now;
  const wire::NodeId place_{"cloud"};
  std::multimap<Time, std::function<void()>> due_;
  std::map<ServerId, service::Server> servers_;
  std::set<ServerId> ready_;
  std::deque<Millis> waiting_;  // How long each will last.
  int64_t playing_ = 0;
  TrafficTrial::Outcome outcome_;
};

}  // namespace

TrafficTrial::Outcome TrafficTrial::run(const std::string& scale) const { return Run(*this, scale).play(); }

}  // namespace fleet::planner
