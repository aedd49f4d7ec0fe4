#include "service/kubernetes/pod_provider.h"

#include "base/text.h"
#include "service/kubernetes/manifest.h"

namespace fleet::kubernetes {

namespace {

using Chore = scaler::PodChore::Kind;
using Lane = Errands::Lane;

constexpr int kNotFound = 404;
constexpr Millis kWritePatience = 15s;

}  // namespace

PodProvider::PodProvider(io::Loop& loop, Settings settings, service::Context& context, providers::Census& census,
                         ClusterView::IsOurs is_ours)
    : settings_(std::move(settings)),
      pods_path_(cat("/api/v1/namespaces/", settings_.name_space, "/pods")),
      context_(context),
      census_(census),
      view_(loop, settings_, context, census, std::move(is_ours)),
      errands_(
          loop, settings_,
          {.next =
               [this](Lane lane) {
                 return lane == Lane::starting ? next_start() : next_chore(lane == Lane::marking ? marks_ : removals_);
               },
           .complain = [this](Lane lane,
                              const std::string& words) { view_.complain(name_of(lane, Errands::kLanes), words); }}) {}

Result<> PodProvider::check(const std::string& app, const wire::Order& order) const {
  HostPorts all_free(settings_.ports);
  const auto pod = make_pod(settings_, app, {.role = order.role, .id = order.id}, order, all_free);
  return pod ? Result<>() : Error{"no pod can be made of it: " + pod.error().message};
}

void PodProvider::start(const std::string& app, const scaler::Launch& launch, const wire::Order& order) {
  Start start{app, order.id, order.role.server.str()};
  auto pod = make_pod(settings_, app, launch, order, view_.ports());
  if (!pod) return give_up(start, pod.error().message);
  pod->at("metadata").at("ownerReferences").push(view_.owner());
  start.manifest = pod->dump();
  starts_.push_back(std::move(start));
  errands_.wake();
}

void PodProvider::give_up(const Start& start, const std::string& failure) {
  view_.ports().hold(start.name, {});
  census_.end_launch(start.app, start.launch, failure);
}

// A pod has its launch's name, so asking again cannot make a second.
std::optional<Errands::Errand> PodProvider::next_start() {
  while (!starts_.empty()) {
    const Start start = std::move(starts_.front());
    starts_.pop_front();
    const scaler::Member* member = census_[start.app].find(start.launch);
    if (member != nullptr && member->pod != nullptr) continue;
    if (member == nullptr || member->launch.withdrawn) {
      view_.ports().hold(start.name, {});
      continue;
    }
    under_way_.insert(start.name);
    return Errands::Errand{{.method = "POST",
                            .target = pods_path_ + "?fieldValidation=Strict",
                            .body = start.manifest,
                            .patience = kWritePatience},
                           [this, start](const ApiLine::Answer& answer) { return settle_start(start, answer); }};
  }
  return std::nullopt;
}

// Roles and quotas are checked before names, so a refusal does not say that an earlier request made no pod. Such a
// start is repeated until its pod shows, or until its launch is called off and a removal finds nothing.
bool PodProvider::settle_start(Start start, const ApiLine::Answer& answer) {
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

Time PodProvider::follow(const std::string& app, const scaler::Plan& plan) {
  for (Chores* chores : {&marks_, &removals_}) {
    std::erase_if(chores->waiting, [&](const auto& entry) { return entry.first.first == app; });
  }
  if (plan.chores.empty()) return kNever;
  for (const scaler::PodChore& chore : plan.chores) {
    (chore.kind == Chore::remove ? removals_ : marks_).waiting.emplace(Chores::Key(app, chore.server), chore);
  }
  errands_.wake();
  return context_.now() + providers::Reminders::kPeriod;
}

std::optional<Errands::Errand> PodProvider::next_chore(Chores& chores) {
  reminders_.forget_old(context_.now());
  while (!chores.waiting.empty()) {
    const auto after_last = chores.waiting.upper_bound(chores.last);
    const auto next = chores.waiting.extract(after_last != chores.waiting.end() ? after_last : chores.waiting.begin());
    const scaler::PodChore& chore = next.mapped();
    // A removal that overtook its start would find nothing, and so end the launch.
    if (under_way_.contains(chore.server.str())) continue;
    if (!reminders_.is_due(cat(static_cast<int>(chore.kind), chore.server), context_.now())) continue;
    chores.last = next.key();
    return errand_for(next.key().first, chore);
  }
  return std::nullopt;
}

Errands::Errand PodProvider::errand_for(const std::string& app, const scaler::PodChore& chore) {
  net::HttpRequest request{.target = cat(pods_path_, "/", percent_encode(chore.server.str())),
                           .patience = kWritePatience};
  if (chore.kind == Chore::remove) {
    request.method = "DELETE";
    if (chore.grace) request.target += cat("?gracePeriodSeconds=", chore.grace->count());
  } else {
    request.method = "PATCH";
    request.body = Json{{"metadata", use_marks(chore.kind == Chore::mark)}}.dump();
  }
  const bool is_unshown = !census_[app].pods().contains(chore.server);
  const auto settle = [this, app, id = chore.server, is_unshown](const ApiLine::Answer& answer) {
    const bool is_absent = answer.status == kNotFound && answer.body["reason"] == "NotFound";
    if (is_unshown && answer.problem.empty()) view_.doubt_pods();  // It is there, so our watch has stalled.
    if (const scaler::Member* member = census_[app].find(id); member != nullptr && is_absent && is_unshown) {
      give_up({app, member->launch.id, id.str()}, "");
    }
    return is_absent || answer.problem.empty();
  };
  return {std::move(request), settle};
}

}  // namespace fleet::kubernetes
