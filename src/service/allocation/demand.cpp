#include "service/allocation/demand.h"

#include <ranges>

#include "base/text.h"

namespace fleet::service {

Demand::Demand(Context& context) : context_(context) {
  schema::kDemand.watch(context.store, [this](const Key& key) { read_record(key); });
  context.fleets.on_change([this](const std::string& app, const ServerId& id) {
    if (waiters_ + refusals_ == 0) return;
    const Server* server = context_.fleets[app].find(id);
    if (server != nullptr && server->in_rotation() && !server->in_use()) state_of(app).lately_idle.insert(id);
    state_of(app).check.run_soon();
  });
  context.canaries.on_owed([this](const std::string& app, const Offer& canary) {
    Requirements requirements = Requirements::for_pool_of(canary);
    requirements.canary_revision = canary.pool.revision;
    note_refusal(app, requirements);
  });
}

void Demand::read_record(const Key& key) {
  if (key.id == context_.store.instance()) return;
  Waiting theirs;
  for (const PoolDemand& one : schema::kDemand.get(context_.store, key).value_or(std::vector<PoolDemand>())) {
    theirs[one.pool] = one.matches;
  }
  auto& elsewhere = state_of(key.app).elsewhere;
  const bool changed = elsewhere[key.id] != theirs;
  elsewhere[key.id] = theirs;
  if (theirs.empty()) elsewhere.erase(key.id);
  if (changed) waiting_changed_.emit(key.app);
}

Waiting Demand::waiting(const std::string& app) {
  App& state = state_of(app);
  Waiting all = own_count(state);
  for (const auto& [instance, theirs] : state.elsewhere) {
    for (const auto& [pool, matches] : theirs) all[pool] += matches;
  }
  return all;
}

void Demand::set_offers(const std::string& app, std::vector<Offer> offers) {
  App& state = state_of(app);
  if (state.matches.offers() == offers) return;
  context_.canaries.set_offers(app, offers);
  state.matches.set_offers(std::move(offers));
  note_change(app);
  offers_changed_.emit(app);
}

void Demand::set_unplaced(const std::string& app, Waiting matches) {
  App& state = state_of(app);
  if (state.unplaced == matches) return;
  state.unplaced = std::move(matches);
  note_change(app);
}

Result<> Demand::add_waiter(const std::string& app, Waiter waiter) {
  if (is_stopping_) return Error{"this instance is stopping; try again with the same key", "shutting_down"};
  if (waiters_ >= most_waiters_) {
    return Error{cat(most_waiters_, " allocations wait at this instance already"), "rate_limited"};
  }
  ++waiters_;
  waiter.resume = [this, go_on = std::move(waiter.resume)] {
    --waiters_;
    go_on();
  };
  enter(app, std::move(waiter));
  return {};
}

void Demand::note_refusal(const std::string& app, const Requirements& requirements) {
  const WaitingMatches& matches = state_of(app).matches;
  const std::string key = cat("refused:", requirements.canary_revision, requirements.shuns_previous ? "! " : " ",
                              requirements.filters.version, Json(requirements.filters.meta).dump());
  const auto could_serve = [&](const Offer& offer) { return requirements.admits(offer); };
  const auto has_come = [this, app, requirements] {
    return std::ranges::any_of(context_.fleets[app].servers() | std::views::values, [&](const Server& server) {
      return server.in_rotation() && (!server.in_use() || state_of(app).lately_idle.contains(server.identity.id)) &&
             passes(server, requirements.filters) &&
             !(requirements.shuns_previous && server.deployment_info.needs_version) &&
             (requirements.canary_revision == 0 || server.deployment_info.is_canary);
    });
  };
  if (is_stopping_ || refusals_ >= kMaxRefusals || matches.contains(key)) return;
  // If an idle server was no good to the caller, another like it would be none.
  if (std::ranges::none_of(matches.offers(), could_serve) || has_come()) return;
  ++refusals_;
  enter(app, {key, requirements, context_.now() + kLongestWait, has_come, [this] { --refusals_; }});
}

void Demand::enter(const std::string& app, Waiter waiter) {
  App& state = state_of(app);
  state.matches.add(waiter.key, waiter.requirements);
  const auto entry = state.waiters.emplace(state.waiters.end(), context_.scheduler, std::move(waiter));
  entry->deadline.at(entry->waiter.until, [this, app, entry] { resume(app, entry); });
  state.check.run_by(context_.now() + kRecheck);
  note_change(app);
}

void Demand::turn_waiters_away() {
  is_stopping_ = true;
  for (const auto& [app, state] : apps_) check_waiters(app);
}

Demand::App& Demand::state_of(const std::string& app) {
  if (const auto found = apps_.find(app); found != apps_.end()) return found->second;
  return apps_.try_emplace(app, context_.scheduler, [this, app] { check_waiters(app); }).first->second;
}

void Demand::check_waiters(const std::string& app) {
  // A check looks at each waiter, and may try it against each server, so the cooldown after it grows with both.
  constexpr size_t kPairsPerMillisecondOfCooldown = 20'000;
  constexpr size_t kPairsForALook = 1000;
  App& state = state_of(app);
  const size_t pairs = state.waiters.size() * (kPairsForALook + context_.fleets[app].servers().size());
  state.check.cool_down_for(Millis(pairs / kPairsPerMillisecondOfCooldown));
  auto next = state.waiters.begin();
  for (size_t left = state.waiters.size(); left > 0; --left) {  // Not those that come back meanwhile.
    const auto entry = next++;
    if (is_stopping_ || entry->waiter.can_go_on()) resume(app, entry);
  }
  state.lately_idle.clear();
  if (!state.waiters.empty()) state.check.run_by(context_.now() + kRecheck);
}

void Demand::resume(const std::string& app, Entries::iterator entry) {
  App& state = state_of(app);
  const Task go_on = std::move(entry->waiter.resume);
  state.matches.remove(entry->waiter.key);
  state.waiters.erase(entry);
  note_change(app);  // Before its claim is written, or the planner would see it twice.
  go_on();
}

const Waiting& Demand::own_count(App& state) {
  if (!state.own) state.own = state.matches.count(state.unplaced);
  return *state.own;
}

void Demand::note_change(const std::string& app) {
  App& state = state_of(app);
  state.own.reset();
  if (state.announcement.armed()) return;
  const Millis wait = state.budget.take(context_.now(), 0);
  if (wait == 0ms) return announce(app);
  state.announcement.after(wait, [this, app] { announce(app); });
}

void Demand::announce(const std::string& app) {
  App& state = state_of(app);
  state.budget.charge(static_cast<double>(state.matches.cost_of_a_count()));
  if (own_count(state) == state.announced) return;
  state.announced = own_count(state);
  publish(app);
  waiting_changed_.emit(app);
}

void Demand::publish(const std::string& app) {
  App& state = state_of(app);
  std::vector<PoolDemand> record;
  record.reserve(state.announced.size());
  for (const auto& [pool, matches] : state.announced) record.push_back({pool, matches});
  schema::kDemand.save(context_.store, schema::kDemand.key(app, context_.store.instance()), record);
  state.renewal.at(state.announced.empty() ? kNever : context_.now() + schema::kDemand.lifetime / 3,
                   [this, app] { publish(app); });
}

}  // namespace fleet::service
