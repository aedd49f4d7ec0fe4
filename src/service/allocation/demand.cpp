#include "service/allocation/demand.h"

#include <ranges>

#include "base/text.h"

namespace fleet::service {

namespace {

constexpr std::string_view kDemandKind = "demand";
constexpr Millis kDemandLease = 6s;
// A check may try each waiter against each server, so the rest after it grows with both.
constexpr size_t kPairsPerMillisecondOfCooldown = 20'000;

}  // namespace

Demand::Demand(Context& context) : context_(context) {
  context.store.watch(kDemandKind, [this](const Key& key, bool /*by_us*/) { read_record(key); });
  context.fleets.on_change([this](const std::string& app, const ServerId&) {
    if (waiters_ > 0) check_by(app, context_.now());
  });
}

void Demand::read_record(const Key& key) {
  if (key.id == context_.store.instance()) return;
  Waiting theirs;
  const Json record = context_.store.get(key);
  for (const Json& one : record.items()) {
    theirs[{one["deployment"].text(), one["revision"].integer(), one["location"].text()}] = one["matches"].integer();
  }
  auto& elsewhere = state_of(key.app).elsewhere;
  const bool changed = std::exchange(elsewhere[key.id], theirs) != theirs;
  if (theirs.empty()) elsewhere.erase(key.id);
  if (changed) waiting_changed_(key.app);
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
  offers_changed_(app);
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
  check_by(app, std::min(waiter.until, context_.now() + kRecheck));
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

void Demand::check_by(const std::string& app, Time time) {
  App& state = state_of(app);
  time = std::max(time, state.cooldown_until);
  if (time < state.check.due()) state.check.at(time, [this, app] { check_waiters(app); });
}

void Demand::check_waiters(const std::string& app) {
  App& state = state_of(app);
  const Time now = context_.now();
  state.cooldown_until =
      now + Millis(state.waiters.size() * context_.fleets[app].servers().size() / kPairsPerMillisecondOfCooldown);
  auto next = state.waiters.begin();
  for (size_t left = state.waiters.size(); left > 0; --left) {  // Not those that come back meanwhile.
    const auto waiter = next++;
    if (!is_stopping_ && now < waiter->until && !waiter->can_go_on()) {
      check_by(app, std::min(waiter->until, now + kRecheck));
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
  waiting_changed_(app);
}

void Demand::publish(const std::string& app) {
  App& state = state_of(app);
  const Json record = Json::array_of(state.own, [](const auto& entry) {
    const auto& [pool, matches] = entry;
    return Json{{"deployment", pool.deployment},
                {"revision", pool.revision},
                {"location", pool.location},
                {"matches", matches}};
  });
  context_.store.commit(
      Transaction().lease({std::string(kDemandKind), app, context_.store.instance()}, record, kDemandLease), nullptr);
  state.renewal.at(state.own.empty() ? kNever : context_.now() + kDemandLease / 3, [this, app] { publish(app); });
}

}  // namespace fleet::service
