#include "service/index/canaries.h"

#include <algorithm>

namespace fleet::service {

using matchmaker::Offer;

// But for a previous revision's, a place has two offers of one deployment only while a revision is being tried, and
// that is the later one.
void Canaries::set_offers(const std::string& app, const std::vector<Offer>& offers) {
  std::map<Pair, Sides>& all = sides_[app];
  all.clear();
  std::map<std::pair<std::string_view, std::string_view>, const Offer*> seen;
  for (const Offer& offer : offers) {
    if (offer.needs_version) continue;
    const auto [first, is_first] = seen.try_emplace({offer.pool.deployment, offer.pool.location}, &offer);
    if (is_first) continue;
    Sides sides{std::make_shared<Offer>(*first->second), std::make_shared<Offer>(offer)};
    if (sides.canary->pool.revision < sides.old->pool.revision) std::swap(sides.old, sides.canary);
    all[{offer.pool.deployment, offer.pool.location}] = std::move(sides);
  }
}

const Canaries::Sides* Canaries::sides_of(const std::string& app, const Server& server) const {
  const auto all = sides_.find(app);
  if (all == sides_.end()) return nullptr;
  const auto found = all->second.find({server.deployment_info.deployment, std::string(server.location())});
  return found == all->second.end() ? nullptr : &found->second;
}

const Server* Canaries::steer(const std::string& app, const Server* chosen, const Find& find) {
  const DeploymentInfo& deployment_info = chosen->deployment_info;
  if (deployment_info.canary_percent == 0) return chosen;
  int64_t& owed = owed_[{app, deployment_info.deployment}];
  owed += deployment_info.canary_percent;
  const bool is_due = owed >= kMatch;
  const ServerIndex::Test is_like_it = [&](const Server& other) {
    return other.deployment_info.deployment == deployment_info.deployment && other.location() == chosen->location() &&
           other.deployment_info.is_canary == is_due;
  };
  const Server* other = deployment_info.is_canary == is_due ? nullptr : find(is_like_it);
  const Server* given = other != nullptr ? other : chosen;
  owed = std::clamp(owed - (given->deployment_info.is_canary ? kMatch : 0), -kMostCarried, kMostCarried);
  if (is_due && !given->deployment_info.is_canary) {
    if (const Sides* sides = sides_of(app, *given)) went_without_.emit(app, *sides->canary);
  }
  return given;
}

Canaries::SharedOffer Canaries::instead_of(const std::string& app, const Server& server) const {
  const DeploymentInfo& deployment_info = server.deployment_info;
  if (!deployment_info.is_canary || deployment_info.canary_percent == 0) return nullptr;
  const auto owed = owed_.find({app, deployment_info.deployment});
  const bool is_due = (owed == owed_.end() ? 0 : owed->second) + deployment_info.canary_percent >= kMatch;
  const Sides* sides = sides_of(app, server);
  return is_due || sides == nullptr || sides->old->room == 0 ? nullptr : sides->old;
}

bool Canaries::holds_back(const std::string& app, const Server& server, const matchmaker::Filters& filters) const {
  return matchmaker::waits_for(instead_of(app, server).get(), filters);
}

}  // namespace fleet::service
