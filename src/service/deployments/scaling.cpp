#include "service/deployments/scaling.h"
#include <ranges>

namespace fleet::deployments {

namespace {

// A plan's cost grows with the fleet, and so does the rest after it, which keeps the loop free for everything else.
constexpr size_t kServersPerMillisecondOfCooldown = 500;
constexpr Millis kFollowerCooldown = 100ms;
constexpr size_t kMaxAmendmentsInACommit = 256;

std::optional<LogEntry> news_of(const std::string& app, const planner::Deployment& before,
                                const planner::Deployment& after) {
  const std::string name = cat(app, "/", after.name, ": ");
  if (after.target != before.target) {
    return LogEntry{Level::warn,
                    cat(name, "back to revision ", after.target, " from ", before.target, ", because ", after.why)};
  }
  if (after.stage == before.stage) return std::nullopt;
  if (after.stage == planner::Stage::failed) {
    return LogEntry{Level::warn, cat(name, "revision ", after.target, " has failed, because ", after.why)};
  }
  return LogEntry{Level::info, cat(name, "revision ", after.target, ", ", name_of(after.stage, planner::kStages))};
}

LogEntry news_of(const std::string& app, const planner::Stray& adopted) {
  return {Level::info, cat(app, "/", adopted.role.server, " is taken in on ", adopted.place->name)};
}

}  // namespace

Scaling::Scaling(service::Service& service, DeploymentCache& cache, const LaunchTokens& tokens,
                 DisruptionWatch& disruptions)
    : service_(service), context_(service.context), cache_(cache), tokens_(tokens), disruptions_(disruptions) {
  const auto run_soon = [this](const std::string& app) { schedule(app, context_.now()); };
  cache.on_change(run_soon);
  service.demand.on_waiting(run_soon);
  context_.store.on_available([this, run_soon] {
    for (const auto& [app, fleet] : cache_.all()) run_soon(app);
  });
}

Scaling::App& Scaling::state_of(const std::string& app) {
  if (const auto found = apps_.find(app); found != apps_.end()) return found->second;
  return apps_.try_emplace(app, context_.scheduler, [this, app] { run(app); }).first->second;
}

Provider& Scaling::provider_of(const wire::ServerTemplate& server_template) const {
  return *providers_.at(std::string(server_template.provider()));
}

Result<planner::DeploymentFile> Scaling::read_file(const Json& body) const {
  return read_json(body, [this](const Field& top) {
    planner::DeploymentFile file = planner::read_deployment_file(top);
    provider_of(file.server_template).check_file(top, file);
    return file;
  });
}

Result<> Scaling::check(const std::string& app, const planner::DeploymentFile& file) const {
  const wire::StartRequest sample{.id = wire::LaunchId(context_.random.uuid()),
                                  .role = {.server = ServerId(file.name), .deployment = file.name, .revision = 1},
                                  .server_template = file.server_template,
                                  .token = "sample"};
  return provider_of(file.server_template).check(app, sample);
}

Result<std::string> Scaling::address_of(const service::PeerAddress& server) const {
  const planner::Replica* replica = cache_[server.app].find(server.server);
  if (replica == nullptr) return std::string();  // A finisher has no players.
  return providers_.at(replica->place->provider)->address_of(server.app, *replica);
}

std::shared_ptr<void> Scaling::read_log(const service::PeerAddress& server, const LogReading& reading) const {
  const planner::Replica* replica = cache_[server.app].find(server.server);
  return replica == nullptr ? nullptr : providers_.at(replica->place->provider)->read_log(*replica, reading);
}

planner::Plan Scaling::preview(const std::string& app) {
  planner::PlannerMemory memory = state_of(app).memory;
  memory.disruptions = disruptions_.latest();
  return planner::plan(cache_[app], service_.demand.waiting(app), memory, context_.now());
}

void Scaling::run(const std::string& app) {
  App& state = state_of(app);
  if (state.is_committing || !context_.store.available()) return;
  const bool leads = service_.instances.leads(app);
  if (leads && adopt_strays(app)) return;

  const planner::FleetState& fleet = cache_[app];
  state.memory.disruptions = disruptions_.latest();
  planner::Plan plan = planner::plan(fleet, service_.demand.waiting(app), state.memory, context_.now());

  size_t servers = 0;
  for (const auto& [name, group] : fleet.groups()) servers += group.replicas.size();
  state.planning.cool_down_for(Millis(servers / kServersPerMillisecondOfCooldown) + (leads ? 0ms : kFollowerCooldown));
  schedule(app, plan.reconsider_at);
  if (leads) {
    commit(app, plan);
    remind(app, plan);
  } else {
    for (const auto& [name, provider] : providers_) provider->stand_down(app);
  }
  service_.demand.set_offers(app, std::move(plan.offers));
}

// It goes before any plan, which would take them for missing and clear them away. False if there are none.
bool Scaling::adopt_strays(const std::string& app) {
  const planner::FleetState& fleet = cache_[app];
  Transaction writes;
  std::map<ServerId, LogEntry> adopted;
  for (const auto& [name, provider] : providers_) {
    for (const planner::Stray& stray : provider->strays(app)) {
      if (adopted.size() == kMaxAmendmentsInACommit) break;
      if (stray.is_of_another_store) continue;
      const auto launch = planner::adoption_of(stray, fleet, context_.now());
      if (!launch || adopted.contains(launch->role.server)) continue;
      cache_.add_adoption(app, *launch, writes);
      adopted[launch->role.server] = news_of(app, stray);
    }
  }
  if (adopted.empty()) return false;

  state_of(app).is_committing = true;
  context_.store.commit(std::move(writes), [this, app, adopted](Outcome outcome) {
    state_of(app).is_committing = false;
    schedule(app, context_.now());
    if (outcome == Outcome::committed) std::ranges::for_each(adopted | std::views::values, context_.note);
  });
  return true;
}

void Scaling::adopt_caller(std::string_view token, const Task& done) {
  const auto caller = tokens_.read(token);
  if (!caller || cache_[caller->app].find(caller->server) != nullptr) return done();
  for (const auto& [name, provider] : providers_) {
    const auto stray = provider->stray_of_another_store(caller->app, caller->server);
    if (!stray || stray->role.token_hash != caller->hash) continue;
    const auto launch = planner::adoption_of(*stray, cache_[caller->app], context_.now());
    if (!launch) continue;
    Transaction writes;
    cache_.add_adoption(caller->app, *launch, writes);
    return context_.store.commit(std::move(writes), [this, done, news = news_of(caller->app, *stray)](Outcome outcome) {
      if (outcome == Outcome::committed) context_.note(news);
      done();
    });
  }
  done();
}

Scaling::StartRequests Scaling::add_starts(const std::string& app, std::vector<planner::Launch>& starts,
                                           Transaction& writes) {
  StartRequests start_requests;
  if (const Key store_id = schema::kStoreIds.key(app); !starts.empty() && !context_.store.has(store_id)) {
    schema::kStoreIds.put(if_unchanged(context_.store, store_id, writes), store_id, context_.random.uuid());
  }
  std::set<ServerId> named;
  for (planner::Launch& launch : starts) {
    ServerId& id = launch.role.server;
    do {
      launch.id = wire::LaunchId(context_.random.uuid());
      id = planner::server_id_for(launch.role.deployment, launch.id);
    } while (context_.store.has(schema::kLaunches.key(app, id.str())) || !named.insert(id).second);
    const planner::Revision& revision =
        *cache_[app].find_deployment(launch.role.deployment)->find(launch.role.revision);
    launch.role.revision_made_at = revision.created_at;
    // The release may have been dated by another instance's clock, and a server from before it takes any match.
    launch.role.launched_at = std::max(launch.created_at, revision.superseded_at);
    const std::string token = tokens_.issue(app, launch, provider_of(revision.server_template).token_key(app));
    wire::StartRequest start_request{launch.id, launch.role, revision.server_template, token};
    start_requests.emplace_back(launch, std::move(start_request));
    cache_.add_write(app, launch, writes);
  }
  return start_requests;
}

void Scaling::commit(const std::string& app, planner::Plan& plan) {
  store::Store& store = context_.store;
  Transaction writes;
  const auto unchanged = [&](const Key& key) -> Transaction& { return if_unchanged(store, key, writes); };
  std::vector<ServerId> dismissed;
  std::vector<LogEntry> news;
  for (const auto& [id, launch] : plan.amended) {
    if (writes.expected.size() >= kMaxAmendmentsInACommit) break;
    cache_.add_write(app, launch, writes);
    if (plan.dismissed.contains(id)) dismissed.push_back(id);
    if (launch.failure != cache_[app].find(id)->launch.failure) news.push_back(cache_.news_of(app, launch));
  }
  StartRequests starts = add_starts(app, plan.starts, writes);
  for (const planner::Deployment& deployment : plan.advanced) {
    cache_.add_write(app, deployment, writes);
    if (const auto note = news_of(app, *cache_[app].find_deployment(deployment.name), deployment)) {
      news.push_back(*note);
    }
  }
  for (const planner::Launch& launch : plan.counted) cache_.add_write(app, launch, writes);
  for (const std::string& name : plan.removed) writes.erase(schema::kDeployments.key(app, name));
  for (const wire::NodeId& id : plan.forgotten) cache_.add_removal(app, *cache_[app].find_node(id), writes);
  std::vector<Task> sequels;
  sequels.reserve(providers_.size());
  for (const auto& [name, provider] : providers_) sequels.push_back(provider->add_writes(app, plan, writes));
  if (writes.writes.empty()) return;

  // An operator may just have changed what the plan was made for.
  for (const auto& [name, status] : plan.statuses) unchanged(schema::kDeployments.key(app, name));
  const Key fence = schema::kPlanFences.key(app);
  schema::kPlanFences.put(unchanged(fence), fence, true);
  state_of(app).is_committing = true;
  store.commit(std::move(writes), [this, app, starts = std::move(starts), dismissed, news, sequels](Outcome outcome) {
    state_of(app).is_committing = false;
    schedule(app, context_.now());
    if (outcome != Outcome::committed) return;
    std::ranges::for_each(news, context_.note);
    for (const Task& sequel : sequels) sequel();
    for (const auto& [launch, start_request] : starts) {
      // After a pause of ours, another instance may have given it up already.
      const planner::Replica* replica = cache_[app].find(launch.id);
      if (replica == nullptr || launch.created_at + replica->place->start_timeout <= context_.now()) continue;
      provider_of(start_request.server_template).start(app, launch, start_request);
    }
    for (const ServerId& id : dismissed) service_.router.ask({app, id}, wire::Leave{.only_if_idle = true}, nullptr);
  });
}

void Scaling::remind(const std::string& app, const planner::Plan& plan) {
  ResendLimiter& resends = state_of(app).resends;
  resends.forget_old(context_.now());
  const auto tell = [&](const ServerId& id, const wire::Request& request) {
    if (resends.is_due(cat(request.index(), id), context_.now())) service_.router.ask({app, id}, request, nullptr);
  };
  for (const auto& [id, exit] : plan.exits_to_tell) tell(id, exit);
  for (const auto& [id, reason] : plan.agents_to_leave) tell(id, wire::Leave{.reason = reason});
  for (const ServerId& id : plan.agents_to_ping) {
    if (!resends.is_due(cat("ping ", id), context_.now())) continue;
    service_.router.ask({app, id}, Json{{"type", service::RollCall::kCheck}}, nullptr);
  }
  schedule(app, resends.next());
  const planner::PlanClock clock(context_.now(), state_of(app).memory.disruptions);
  for (const auto& [name, provider] : providers_) schedule(app, provider->follow(app, plan, clock));
}

}  // namespace fleet::deployments
