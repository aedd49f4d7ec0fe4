#include "service/providers/kubernetes/pod_provider.h"

#include "base/text.h"
#include "service/providers/kubernetes/manifest.h"

namespace fleet::kubernetes {

namespace {

using Action = planner::PodAction::Kind;
using Lane = WriteQueue::Lane;

constexpr int kNotFound = 404;
constexpr Millis kWriteTimeout = 15s;

}  // namespace

PodProvider::PodProvider(io::Loop& loop, Settings settings, service::Context& context,
                         deployments::DeploymentCache& cache, ClusterView::IsOurs is_ours)
    : settings_(std::move(settings)),
      pods_path_(cat("/api/v1/namespaces/", settings_.name_space, "/pods")),
      context_(context),
      cache_(cache),
      view_(loop, settings_, context, cache, std::move(is_ours)),
      write_queue_(loop, settings_,
                   {.next =
                        [this](Lane lane) {
                          return lane == Lane::starting ? next_start()
                                                        : next_action(lane == Lane::marking ? marks_ : removals_);
                        },
                    .complain =
                        [this](Lane lane, const std::string& words) {
                          view_.complain(name_of(lane, WriteQueue::kLanes), words);
                        }}) {}

Result<> PodProvider::check(const std::string& app, const wire::StartRequest& start_request) const {
  HostPorts all_free(settings_.ports);
  const auto pod =
      make_pod(settings_, app, {.role = start_request.role, .id = start_request.id}, start_request, all_free);
  return pod ? Result<>() : Error{"no pod can be made of it: " + pod.error().message};
}

void PodProvider::start(const std::string& app, const planner::Launch& launch,
                        const wire::StartRequest& start_request) {
  Start start{app, start_request.id, start_request.role.server.str()};
  auto pod = make_pod(settings_, app, launch, start_request, view_.ports());
  if (!pod) return give_up(start, pod.error().message);
  pod->at("metadata").at("ownerReferences").push(view_.owner());
  start.manifest = pod->dump();
  starts_.push_back(std::move(start));
  write_queue_.wake();
}

void PodProvider::give_up(const Start& start, const std::string& failure) {
  view_.ports().hold(start.name, {});
  cache_.end_launch(start.app, start.launch, failure);
}

// A pod has its launch's name, so asking again cannot make a second.
std::optional<WriteQueue::Write> PodProvider::next_start() {
  while (!starts_.empty()) {
    const Start start = std::move(starts_.front());
    starts_.pop_front();
    const planner::Replica* replica = cache_[start.app].find(start.launch);
    if (replica != nullptr && replica->pod != nullptr) continue;
    if (replica == nullptr || replica->launch.withdrawn) {
      view_.ports().hold(start.name, {});
      continue;
    }
    under_way_.insert(start.name);
    return WriteQueue::Write{
        {.method = "POST",
         .target = pods_path_ + "?fieldValidation=Strict",
         .body = start.manifest,
         .timeout = kWriteTimeout},
        [this, start](const ApiConnection::Answer& answer) { return settle_start(start, answer); }};
  }
  return std::nullopt;
}

// Roles and quotas are checked before names, so a refusal does not say that an earlier request made no pod. Such a
// start is repeated until its pod shows, or until its launch is called off and a removal finds nothing.
bool PodProvider::settle_start(Start start, const ApiConnection::Answer& answer) {
  under_way_.erase(start.name);
  if (answer.problem.empty() || answer.body["reason"] == "AlreadyExists") return true;
  if (!start.is_in_doubt && !answer.is_passing_trouble()) {
    give_up(start, answer.problem);
    return true;
  }
  start.is_in_doubt = true;
  starts_.push_front(std::move(start));
  return false;
}

Time PodProvider::follow(const std::string& app, const planner::Plan& plan) {
  for (ActionQueue* actions : {&marks_, &removals_}) {
    std::erase_if(actions->waiting, [&](const auto& entry) { return entry.first.first == app; });
  }
  if (plan.actions.empty()) return kNever;
  for (const planner::PodAction& action : plan.actions) {
    (action.kind == Action::remove ? removals_ : marks_).waiting.emplace(ActionQueue::Key(app, action.server), action);
  }
  write_queue_.wake();
  return context_.now() + deployments::ResendLimiter::kPeriod;
}

std::optional<WriteQueue::Write> PodProvider::next_action(ActionQueue& actions) {
  resends_.forget_old(context_.now());
  while (!actions.waiting.empty()) {
    const auto after_last = actions.waiting.upper_bound(actions.last);
    const auto next =
        actions.waiting.extract(after_last != actions.waiting.end() ? after_last : actions.waiting.begin());
    const planner::PodAction& action = next.mapped();
    // A removal that overtook its start would find nothing, and so end the launch.
    if (under_way_.contains(action.server.str())) continue;
    if (!resends_.is_due(cat(static_cast<int>(action.kind), action.server), context_.now())) continue;
    actions.last = next.key();
    return write_for(next.key().first, action);
  }
  return std::nullopt;
}

WriteQueue::Write PodProvider::write_for(const std::string& app, const planner::PodAction& action) {
  net::HttpRequest request{.target = cat(pods_path_, "/", percent_encode(action.server.str())),
                           .timeout = kWriteTimeout};
  if (action.kind == Action::remove) {
    request.method = "DELETE";
    if (action.grace) request.target += cat("?gracePeriodSeconds=", action.grace->count());
  } else {
    request.method = "PATCH";
    request.body = Json{{"metadata", use_marks(action.kind == Action::mark)}}.dump();
  }
  const bool is_unshown = !cache_[app].pods().contains(action.server);
  const auto settle = [this, app, id = action.server, is_unshown](const ApiConnection::Answer& answer) {
    const bool is_absent = answer.status == kNotFound && answer.body["reason"] == "NotFound";
    if (is_unshown && answer.problem.empty()) view_.doubt_pods();  // It is there, so our watch has stalled.
    if (const planner::Replica* replica = cache_[app].find(id); replica != nullptr && is_absent && is_unshown) {
      give_up({app, replica->launch.id, id.str()}, "");
    }
    return is_absent || answer.problem.empty();
  };
  return {std::move(request), settle};
}

}  // namespace fleet::kubernetes
