#include "service/allocation/demand.h"

#include <ranges>

#include "base/text.h"

namespace fleet::service {

Demand::Demand(Context& context) : context_(context) {
  schema::kDemand.watch(context.store, [this](const Key& key) { read_record(key); });
  context.fleets.on_change([this](const std::string& app, const ServerId&) {
    if (waiters_ > 0) state_of(app).check.run_soon();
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
  const App& state = state_of(app);
  Waiting all = state.own;
  for (const auto& [instance, theirs] : state.elsewhere) {
    for (const auto& [pool, matches] : theirs) all[pool] += matches;
  }
  return all;
}

void Demand::set_offers(const std::string& app, std::vector<Offer> offers) {
  App& state = state_of(app);
  if (state.offers == offers) return;
  state.offers = std::move(offers);
  count(app);
  offers_changed_.emit(app);
}

void Demand::set_unplaced(const std::string& app, Waiting matches) {
  state_of(app).unplaced = std::move(matches);
  count(app);
}

Result<> Demand::add_waiter(const std::string& app, Waiter waiter) {
  if (is_stopping_) return Error{"this instance is stopping; try again with the same key", "shutting_down"};
  if (waiters_ >= most_waiters_) {
    return Error{cat(most_waiters_, " allocations wait at this instance already"), "rate_limited"};
  }
  ++waiters_;
  state_of(app).check.run_by(std::min(waiter.until, context_.now() + kRecheck));
  state_of(app).waiters.push_back(std::move(waiter));
  count(app);
  return {};
}

void Demand::note_refusal(const std::string& app, const wire::Meta& labels) {
  const App& state = state_of(app);
  const matchmaker::Filters filters{.meta = labels};
  const std::string key = "refused:" + Json(labels).dump();
  const auto could_serve = [&](const Offer& offer) { return filters.admit(offer.version, offer.meta); };
  if (std::ranges::none_of(state.offers, could_serve) || std::ranges::count(state.waiters, key, &Waiter::key) > 0) {
    return;
  }
  const auto has_come = [this, app, filters] {
    return std::ranges::any_of(context_.fleets[app].servers() | std::views::values, [&](const Server& server) {
      return server.in_rotation() && !server.in_use() && filters.admit(server.identity.version, server.status.meta);
    });
  };
  std::ignore = add_waiter(app, {key, filters, context_.now() + kLongestWait, has_come, [] {}});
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
  // A check may try each waiter against each server, so the cooldown after it grows with both.
  constexpr size_t kPairsPerMillisecondOfCooldown = 20'000;
  App& state = state_of(app);
  const Time now = context_.now();
  state.check.cool_down_for(
      Millis(state.waiters.size() * context_.fleets[app].servers().size() / kPairsPerMillisecondOfCooldown));
  auto next = state.waiters.begin();
  for (size_t left = state.waiters.size(); left > 0; --left) {  // Not those that come back meanwhile.
    const auto waiter = next++;
    if (!is_stopping_ && now < waiter->until && !waiter->can_go_on()) {
      state.check.run_by(std::min(waiter->until, now + kRecheck));
      continue;
    }
    const Task resume = std::move(waiter->resume);
    state.waiters.erase(waiter);
    --waiters_;
    count(app);  // Before its claim is written, or the planner would see it twice.
    resume();
  }
}

// Each goes to the first offer that it accepts and that has room left, or else to the first that it accepts.
void Demand::count(const std::string& app) {
  App& state = state_of(app);
  Waiting own = state.unplaced;
  std::set<std::string_view> keys;
  for (const Waiter& waiter : state.waiters) {
    if (!keys.insert(waiter.key).second) continue;
    const Offer* chosen = nullptr;
    for (const Offer& offer : state.offers) {
      if (!waiter.filters.admit(offer.version, offer.meta)) continue;
      const auto counted = own.find(offer.pool);
      const bool has_room = (counted == own.end() ? 0 : counted->second) < offer.room;
      if (chosen == nullptr || has_room) chosen = &offer;
      if (has_room) break;
    }
    if (chosen != nullptr) ++own[chosen->pool];
  }
  if (own == state.own) return;
  state.own = std::move(own);
  publish(app);
  waiting_changed_.emit(app);
}

void Demand::publish(const std::string& app) {
  App& state = state_of(app);
  std::vector<PoolDemand> record;
  record.reserve(state.own.size());
  for (const auto& [pool, matches] : state.own) record.push_back({pool, matches});
  schema::kDemand.save(context_.store, schema::kDemand.key(app, context_.store.instance()), record);
  state.renewal.at(state.own.empty() ? kNever : context_.now() + schema::kDemand.lifetime / 3,
                   [this, app] { publish(app); });
}

}  // namespace fleet::service
