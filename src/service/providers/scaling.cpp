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

Scaling::Scaling(service::Service& service, Census& census, NodeGateway& nodes, const LaunchTokens& tokens)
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
  if (leads) {
    commit(app, plan);
    remind(app, plan);
  }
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
    orders.emplace_back(launch.node, wire::Order{launch.id, launch.role, recipe, tokens_.issue(app, launch)});
    census_.add_write(app, launch, writes);
  }
  return orders;
}

void Scaling::commit(const std::string& app, scaler::Plan& plan) {
  store::Store& store = context_.store;
  Transaction writes;
  const auto unchanged = [&](const Key& key) -> Transaction& { return writes.expect(key, store.revision(key)); };
  std::vector<ServerId> dismissed;
  for (const auto& [id, launch] : plan.amended) {
    if (writes.expected.size() == kMaxAmendmentsInACommit) break;
    census_.add_write(app, launch, writes);
    if (plan.dismissed.contains(id)) dismissed.push_back(id);
  }
  Orders orders = add_starts(app, plan.starts, writes);
  std::vector<Note> news;
  for (const scaler::Deployment& deployment : plan.advanced) {
    writes.put(Census::deployment_key(app, deployment.name), to_json(deployment));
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
    for (const auto& [node, order] : orders) send_start(app, node, order);
    for (const ServerId& id : dismissed) {
      service_.switchboard.ask({app, id}, wire::Leave{.only_if_idle = true}, nullptr);
    }
  });
}

void Scaling::send_start(const std::string& app, const wire::NodeId& node, const wire::Order& order) {
  nodes_.ask(app, node, to_json(order), [this, app, id = order.id](const wire::Reply& reply) {
    // Silence is no refusal, and `failed` comes with an exit that says more.
    if (reply || reply.error().code == "lost" || reply.error().code == "failed") return;
    end_launch(app, id,
               reply.error().code == "offline" ? "the node was not connected"
                                               : "the node refused it: " + reply.error().message);
  });
}

void Scaling::remind(const std::string& app, const scaler::Plan& plan) {
  const Time now = context_.now();
  auto& reminded_at = state_of(app).reminded_at;
  std::erase_if(reminded_at, [&](const auto& entry) { return entry.second + kReminderPeriod <= now; });
  const auto is_due = [&](const std::string& id) {
    const auto [entry, is_new] = reminded_at.try_emplace(id, now);
    schedule(app, entry->second + kReminderPeriod);
    return is_new;
  };
  for (const ServerId& id : plan.agents_to_leave) {
    if (is_due(id.str())) service_.switchboard.ask({app, id}, wire::Leave{}, nullptr);
  }
  for (const auto& [node, launch] : plan.slots_to_free) {
    if (!is_due(launch.str())) continue;
    nodes_.ask(app, node, wire::stop_when_idle(launch),
               [this, app, asked = node, id = launch](const wire::Reply& reply) {
                 const scaler::Member* member = census_[app].find(id);
                 // The node will refuse that id from now on, so a start that is still on its way comes to nothing.
                 if (!reply && reply.error().code == "unknown_allocation" && member != nullptr &&
                     member->launch.node == asked) {
                   end_launch(app, id, "");
                 }
               });
  }
}

void Scaling::end_launch(const std::string& app, const wire::LaunchId& id, const std::string& failure) {
  const scaler::Member* member = census_[app].find(id);
  if (member == nullptr || member->report.connected()) return;
  scaler::Launch launch = member->launch;
  launch.ended_at = context_.now();
  if (!failure.empty()) launch.failure = failure;
  Transaction writes;
  census_.add_write(app, launch, writes);
  context_.store.commit(std::move(writes), nullptr);
}

}  // namespace fleet::providers
