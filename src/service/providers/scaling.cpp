#include "service/providers/scaling.h"

namespace fleet::providers {

namespace {

// A plan's cost grows with the fleet, and so does the rest after it, which keeps the loop free for everything else.
constexpr size_t kServersPerMillisecondOfRest = 500;
constexpr Millis kFollowersRest = 100ms;
constexpr size_t kMaxAmendmentsInACommit = 256;

std::optional<Note> news_of(const std::string& app, const scaler::Deployment& before, const scaler::Deployment& after) {
  const std::string name = cat(app, "/", after.name, ": ");
  if (after.target != before.target) {
    return Note{Level::warn,
                cat(name, "back to revision ", after.target, " from ", before.target, ", because ", after.why)};
  }
  if (after.stage == before.stage) return std::nullopt;
  if (after.stage == scaler::Stage::failed) {
    return Note{Level::warn, cat(name, "revision ", after.target, " has failed, because ", after.why)};
  }
  return Note{Level::info, cat(name, "revision ", after.target, ", ", name_of(after.stage, scaler::kStages))};
}

}  // namespace

Scaling::Scaling(service::Service& service, Census& census, Provider& nodes, const LaunchTokens& tokens)
    : service_(service), context_(service.context), census_(census), nodes_(nodes), tokens_(tokens) {
  const auto run_soon = [this](const std::string& app) { schedule(app, context_.now()); };
  census.on_change(run_soon);
  service.demand.on_waiting(run_soon);
  context_.store.on_available([this, run_soon] {
    for (const auto& [app, fleet] : census_.all()) {
      state_of(app).memory.watching_since = context_.now();
      run_soon(app);
    }
  });
}

void Scaling::schedule(const std::string& app, Time time) {
  App& state = state_of(app);
  time = std::max(time, state.rests_until);
  if (time < state.timer.due()) state.timer.at(time, [this, app] { run(app); });
}

Result<> Scaling::check(const std::string& app, const scaler::DeploymentFile& file) const {
  const Provider* provider = file.recipe.pod ? pods_ : &nodes_;
  if (provider == nullptr) return Error{"provider is kubernetes, but this Discovery has no kubernetes in its config"};
  const wire::Order sample{.id = wire::LaunchId(context_.random.uuid()),
                           .role = {.server = ServerId(file.name), .deployment = file.name, .revision = 1},
                           .recipe = file.recipe,
                           .token = "sample"};
  return provider->check(app, sample);
}

scaler::Plan Scaling::preview(const std::string& app) {
  scaler::Memory memory = state_of(app).memory;
  return scaler::plan(census_[app], service_.demand.waiting(app), memory, context_.now());
}

void Scaling::run(const std::string& app) {
  App& state = state_of(app);
  if (state.is_committing || !context_.store.available()) return;
  const scaler::Fleet& fleet = census_[app];
  scaler::Plan plan = scaler::plan(fleet, service_.demand.waiting(app), state.memory, context_.now());

  const bool leads = service_.cluster.leads(app);
  size_t servers = 0;
  for (const auto& [name, group] : fleet.groups()) servers += group.members.size();
  state.rests_until = context_.now() + Millis(servers / kServersPerMillisecondOfRest) + (leads ? 0ms : kFollowersRest);
  schedule(app, plan.reconsider_at);
  if (leads) commit(app, plan);
  leads ? remind(app, plan) : remind(app, {});
  service_.demand.set_offers(app, std::move(plan.offers));
}

Scaling::Orders Scaling::add_starts(const std::string& app, std::vector<scaler::Launch>& starts, Transaction& writes) {
  Orders orders;
  std::set<ServerId> named;
  for (scaler::Launch& launch : starts) {
    ServerId& id = launch.role.server;
    do {
      launch.id = wire::LaunchId(context_.random.uuid());
      id = ServerId(cat(launch.role.deployment, "-", launch.id.str().substr(0, 8)));
    } while (context_.store.has(Census::launch_key(app, id)) || !named.insert(id).second);
    const wire::Recipe& recipe =
        census_[app].find_deployment(launch.role.deployment)->find(launch.role.revision)->recipe;
    wire::Order order{launch.id, launch.role, recipe, tokens_.issue(app, launch)};
    orders.emplace_back(launch, std::move(order));
    census_.add_write(app, launch, writes);
  }
  return orders;
}

void Scaling::commit(const std::string& app, scaler::Plan& plan) {
  store::Store& store = context_.store;
  Transaction writes;
  const auto unchanged = [&](const Key& key) -> Transaction& { return writes.expect(key, store.revision(key)); };
  std::vector<ServerId> dismissed;
  std::vector<Note> news;
  for (const auto& [id, launch] : plan.amended) {
    if (writes.expected.size() == kMaxAmendmentsInACommit) break;
    census_.add_write(app, launch, writes);
    if (plan.dismissed.contains(id)) dismissed.push_back(id);
    if (launch.failure != census_[app].find(id)->launch.failure) news.push_back(news_of(app, launch));
  }
  Orders orders = add_starts(app, plan.starts, writes);
  for (const scaler::Deployment& deployment : plan.advanced) {
    census_.add_write(app, deployment, writes);
    if (const auto note = news_of(app, *census_[app].find_deployment(deployment.name), deployment)) {
      news.push_back(*note);
    }
  }
  for (const std::string& name : plan.removed) writes.erase(Census::deployment_key(app, name));
  for (const wire::NodeId& id : plan.forgotten) unchanged(Census::node_key(app, id)).erase(Census::node_key(app, id));
  if (writes.writes.empty()) return;

  // An operator may just have changed what the plan was made for.
  for (const auto& [name, outlook] : plan.outlooks) unchanged(Census::deployment_key(app, name));
  const Key fence{"scaler", app, ""};
  unchanged(fence).put(fence, true);
  state_of(app).is_committing = true;
  store.commit(std::move(writes), [this, app, orders = std::move(orders), dismissed, news](Outcome outcome) {
    state_of(app).is_committing = false;
    schedule(app, context_.now());
    if (outcome != Outcome::committed) return;
    std::ranges::for_each(news, context_.note);
    for (const auto& [launch, order] : orders) (launch.is_pod() ? *pods_ : nodes_).start(app, launch, order);
    for (const ServerId& id : dismissed) {
      service_.switchboard.ask({app, id}, wire::Leave{.only_if_idle = true}, nullptr);
    }
  });
}

void Scaling::remind(const std::string& app, const scaler::Plan& plan) {
  Reminders& reminders = state_of(app).reminders;
  reminders.forget_old(context_.now());
  const auto tell = [&](const ServerId& id, const wire::Request& request) {
    if (reminders.is_due(cat(request.index(), id), context_.now())) {
      service_.switchboard.ask({app, id}, request, nullptr);
    }
  };
  for (const auto& [id, exit] : plan.exits_to_tell) tell(id, exit);
  for (const ServerId& id : plan.agents_to_leave) tell(id, wire::Leave{});
  schedule(app, reminders.next());
  for (Provider* provider : {&nodes_, pods_}) {
    if (provider != nullptr) schedule(app, provider->follow(app, plan));
  }
}

}  // namespace fleet::providers
