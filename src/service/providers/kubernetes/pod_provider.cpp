#include "service/providers/kubernetes/pod_provider.h"

#include <deque>
#include <set>

#include "base/text.h"
#include "service/providers/kubernetes/labels.h"
#include "service/providers/kubernetes/manifest.h"
#include "service/providers/kubernetes/pod_log.h"
#include "service/providers/kubernetes/pod_reconciler.h"
#include "service/providers/kubernetes/write_queue.h"

namespace fleet::kubernetes {

namespace {

using Action = PodAction::Kind;
using Lane = WriteQueue::Lane;

constexpr int kNotFound = 404;
constexpr Millis kWriteTimeout = 15s;

class NoCluster final : public ClusterProvider {
 public:
  using ClusterProvider::ClusterProvider;

  Result<> check(const std::string& /*app*/, const wire::StartRequest& /*start_request*/) const override {
    return Error{"provider is kubernetes, but " + cluster_place().unavailable};
  }
  // No plan starts a server in a place that is unavailable.
  void start(const std::string&, const planner::Launch&, const wire::StartRequest&) override {}
  Time follow(const std::string&, const planner::Plan&, planner::PlanClock) override { return kNever; }
};

// Servers as pods: turns what a plan asks into requests to the API server.
class PodProvider final : public ClusterProvider {
 public:
  PodProvider(io::Loop& loop, Settings settings, service::Context& context, deployments::DeploymentCache& cache,
              ClusterView::IsOurs is_ours)
      : ClusterProvider(context, cache),
        loop_(loop),
        settings_(std::move(settings)),
        view_(loop, settings_, context, cache, *this, std::move(is_ours)),
        write_queue_(loop, settings_,
                     {.next = std::bind_front(&PodProvider::next_write, this),
                      .complain = std::bind_front(&ClusterView::complain, &view_)}) {}

  Result<> check(const std::string& app, const wire::StartRequest& start_request) const override {
    if (const Result<> own = check_namespace(app); !own) return own;
    HostPorts all_free(settings_.ports);
    const auto pod =
        make_pod(settings_, app, {.role = start_request.role, .id = start_request.id}, start_request, all_free);
    return pod ? Result<>() : Error{"no pod can be made of it: " + pod.error().message};
  }

  std::vector<std::string> warnings(const std::string& app, const planner::DeploymentFile& file) const override {
    std::vector<std::string> found = ClusterProvider::warnings(app, file);
    if (token_key(app).empty() && cache_[app].find_elastic_place(kProvider)->connected()) {
      found.push_back(cat("whoever can read a pod can be its server, since Discovery finds no usable secret ",
                          kKeySecret, " in the namespace ", settings_.namespace_of(app), ": its entry ", kKeyEntry,
                          " must be 32 to 256 letters, digits and +/=_-"));
    }
    return found;
  }

  std::string token_key(const std::string& app) const override { return view_.key_in(settings_.namespace_of(app)); }

  std::shared_ptr<void> read_log(const planner::Replica& replica, const deployments::LogReading& reading) override {
    const ServerId& id = replica.launch.role.server;
    const SeenPod* pod = view_.find(id);
    if (pod == nullptr || pod->facts.launch != replica.launch.id) return nullptr;
    const bool is_in_agents_container = reading.is_agents || !pod->facts.has_sidecar;
    if (is_in_agents_container && replica.report.connected()) return nullptr;
    return read_pod_log(loop_, settings_, path_of(pod->facts.name_space, id),
                        reading.is_agents ? pod->agents_container() : pod->game_container, reading);
  }

  void start(const std::string& app, const planner::Launch& launch, const wire::StartRequest& start_request) override {
    Start start{app, start_request.id, start_request.role.server.str()};
    if (settings_.namespace_of(app).empty()) return give_up(start, no_namespace().message);
    auto pod = make_pod(settings_, app, launch, start_request, view_.ports(),
                        {store_id(app), !token_key(app).empty(), view_.untainted_leaving_machines()});
    if (!pod) return give_up(start, pod.error().message);
    pod->at("metadata").at("ownerReferences").push(view_.owner(settings_.namespace_of(app)));
    start.manifest = pod->dump();
    starts_.push_back(std::move(start));
    write_queue_.wake();
  }

  Time follow(const std::string& app, const planner::Plan& plan, planner::PlanClock clock) override {
    stand_down(app);
    const std::vector<PodAction> actions = reconcile(pods_of(app), store_id(app), cache_[app], plan, clock);
    if (actions.empty()) return clock.next();
    for (const PodAction& action : actions) {
      ActionQueue& queue = action.kind == Action::remove ? removals_ : marks_;
      queue.waiting.emplace(ActionQueue::Key(app, action.server), action);
    }
    write_queue_.wake();
    return std::min(clock.next(), clock.now() + deployments::ResendLimiter::kPeriod);
  }

  void stand_down(const std::string& app) override {
    for (ActionQueue* actions : {&marks_, &removals_}) {
      std::erase_if(actions->waiting, [&](const auto& entry) { return entry.first.first == app; });
    }
  }

 private:
  struct Start {
    std::string app;
    wire::LaunchId launch;
    std::string name;
    std::string manifest;
    bool is_in_doubt = false;  // A request for it has had no clear answer, so its pod may exist.
  };

  // They take turns, so that one which is always refused holds up no other.
  struct ActionQueue {
    using Key = std::pair<std::string, ServerId>;
    std::map<Key, PodAction> waiting;
    Key last;
  };

  static Error no_namespace() { return {"this app has no namespace: give it one in kubernetes.namespaces"}; }
  static std::string pods_in(const std::string& name_space) { return cat("/api/v1/namespaces/", name_space, "/pods"); }
  static std::string path_of(const std::string& name_space, const ServerId& id) {
    return cat(pods_in(name_space), "/", percent_encode(id.str()));
  }

  // Whoever may deploy can read every secret of the namespace, so two apps share one only if the config says so.
  Result<> check_namespace(const std::string& app) const {
    if (settings_.namespaces.contains(app)) return {};
    if (settings_.name_space.empty()) return no_namespace();
    const auto has_pods = [](const auto& group) {
      const auto& deployment = group.second.deployment;
      return deployment && std::ranges::any_of(deployment->revisions, [](const planner::Revision& revision) {
               return revision.server_template.pod.has_value();
             });
    };
    for (const auto& [other, fleet] : cache_.all()) {
      if (other == app || settings_.namespace_of(other) != settings_.name_space) continue;
      if (std::ranges::none_of(fleet.groups(), has_pods)) continue;
      return Error{cat("another app deploys to the namespace ", settings_.name_space,
                       ", and each could read the other's secrets: name this app's in kubernetes.namespaces")};
    }
    return {};
  }

  std::optional<WriteQueue::Write> next_write(Lane lane) {
    if (lane == Lane::starting) return next_start();
    return next_action(lane == Lane::marking ? marks_ : removals_);
  }

  // A pod has its launch's name, so asking again cannot make a second.
  std::optional<WriteQueue::Write> next_start() {
    while (!starts_.empty()) {
      const Start start = std::move(starts_.front());
      starts_.pop_front();
      const planner::Replica* replica = cache_[start.app].find(start.launch);
      if (replica != nullptr && replica->observed.is_shown()) continue;
      if (replica == nullptr || replica->launch.withdrawn) {
        view_.ports().hold(start.name, {});
        continue;
      }
      under_way_.insert(start.name);
      return WriteQueue::Write{
          {.method = "POST",
           .target = pods_in(settings_.namespace_of(start.app)) + "?fieldValidation=Strict",
           .body = start.manifest,
           .timeout = kWriteTimeout},
          [this, start](const ApiConnection::Answer& answer) { return settle_start(start, answer); }};
    }
    return std::nullopt;
  }

  // Roles and quotas are checked before names, so a refusal does not say that an earlier request made no pod. Such a
  // start is repeated until its pod shows, or until its launch is withdrawn and a removal finds nothing.
  bool settle_start(Start start, const ApiConnection::Answer& answer) {
    under_way_.erase(start.name);
    if (answer.problem.empty() || answer.body["reason"] == "AlreadyExists") return true;
    if (!start.is_in_doubt && !answer.is_passing_trouble()) {
      give_up(start, answer.problem, awaits_quota(start.app, answer));
      return true;
    }
    start.is_in_doubt = true;
    starts_.push_front(std::move(start));
    return false;
  }

  std::optional<WriteQueue::Write> next_action(ActionQueue& actions) {
    resends_.forget_old(context_.now());
    while (!actions.waiting.empty()) {
      const auto after_last = actions.waiting.upper_bound(actions.last);
      const auto next =
          actions.waiting.extract(after_last != actions.waiting.end() ? after_last : actions.waiting.begin());
      const PodAction& action = next.mapped();
      // A removal that overtook its start would find nothing, and so end the launch.
      if (under_way_.contains(action.server.str())) continue;
      if (!resends_.is_due(cat(static_cast<int>(action.kind), action.server), context_.now())) continue;
      actions.last = next.key();
      const std::string& app = next.key().first;
      if (settings_.namespace_of(app).empty()) {  // Nobody can ask for its pod, wherever that was.
        if (const planner::Replica* replica = cache_[app].find(action.server)) give_up({app, replica->launch.id}, "");
        continue;
      }
      return write_for(app, action);
    }
    return std::nullopt;
  }

  WriteQueue::Write write_for(const std::string& app, const PodAction& action) {
    const bool is_unshown = pods_of(app).find(action.server) == nullptr;
    const std::string name_space =
        is_unshown ? settings_.namespace_of(app) : view_.find(action.server)->facts.name_space;
    net::HttpRequest request{.target = path_of(name_space, action.server), .timeout = kWriteTimeout};
    if (action.kind == Action::remove) {
      request.method = "DELETE";
      if (action.grace) request.target += cat("?gracePeriodSeconds=", action.grace->count());
    } else {
      request.method = "PATCH";
      request.body = Json{{"metadata", use_marks(action.kind == Action::mark)}}.dump();
    }
    const auto settle = [this, app, name_space, id = action.server, is_unshown](const ApiConnection::Answer& answer) {
      const bool is_absent = answer.status == kNotFound && answer.body["reason"] == "NotFound";
      if (is_unshown && answer.problem.empty()) view_.doubt_pods(name_space);  // It is there, so our watch has stalled.
      if (const planner::Replica* replica = cache_[app].find(id); replica != nullptr && is_absent && is_unshown) {
        give_up({app, replica->launch.id, id.str()}, "");
      }
      return is_absent || answer.problem.empty();
    };
    return {std::move(request), settle};
  }

  // Whether a quota is held by pods that no longer count towards `max`, and so may soon have room.
  bool awaits_quota(const std::string& app, const ApiConnection::Answer& refusal) const {
    const auto is_going = [](const planner::Replica& one) {
      return one.place->is_elastic && (one.observed.leaving || one.report.finishing || one.launch.is_out_of_reach);
    };
    return refusal.problem.find("exceeded quota") != std::string::npos &&
           std::ranges::any_of(cache_[app].groups(),
                               [&](const auto& group) { return std::ranges::any_of(group.second.replicas, is_going); });
  }

  void give_up(const Start& start, const std::string& failure, bool is_excused = false) {
    view_.ports().hold(start.name, {});
    cache_.end_launch(start.app, start.launch, failure, is_excused);
  }

  io::Loop& loop_;
  const Settings settings_;
  ClusterView view_;
  std::deque<Start> starts_;
  std::set<std::string> under_way_;  // The names of the starts that await their answers.
  ActionQueue marks_;
  ActionQueue removals_;
  deployments::ResendLimiter resends_;
  WriteQueue write_queue_;
};

}  // namespace

std::unique_ptr<deployments::Provider> make_provider(io::Loop& loop, const std::optional<Settings>& settings,
                                                     service::Context& context, deployments::DeploymentCache& cache,
                                                     ClusterView::IsOurs is_ours) {
  if (!settings) return std::make_unique<NoCluster>(context, cache);
  return std::make_unique<PodProvider>(loop, *settings, context, cache, std::move(is_ours));
}

}  // namespace fleet::kubernetes
