#include "service/allocation/waiting_matches.h"

#include <algorithm>

namespace fleet::service {

Requirements Requirements::for_pool_of(const Offer& offer) {
  Requirements requirements{.filters = {.version = offer.version, .meta = {{"deployment", offer.pool.deployment}}}};
  if (!offer.pool.location.empty()) requirements.filters.meta["location"] = offer.pool.location;
  requirements.shuns_previous = !offer.needs_version;
  return requirements;
}

bool Requirements::admits(const Offer& offer) const {
  if (shuns_previous && offer.needs_version) return false;
  return filters.admit(offer.version, offer.meta, offer.needs_version) &&
         (canary_revision == 0 || canary_revision == offer.pool.revision);
}

void WaitingMatches::add(const std::string& key, const Requirements& requirements) {
  Match& match = matches_[key];
  if (++match.calls > 1) return;
  match.group = groups_.try_emplace(requirements).first;
  Group& group = match.group->second;
  if (++group.matches == 1) group.accepted = accepted_by(requirements);
}

void WaitingMatches::remove(const std::string& key) {
  Match& match = matches_.at(key);
  if (--match.calls > 0) return;
  if (--match.group->second.matches == 0) groups_.erase(match.group);
  matches_.erase(key);
}

std::vector<size_t> WaitingMatches::accepted_by(const Requirements& requirements) const {
  std::vector<size_t> accepted;
  for (size_t place = 0; place < offers_.size(); ++place) {
    if (requirements.admits(offers_[place])) accepted.push_back(place);
  }
  return accepted;
}

void WaitingMatches::set_offers(std::vector<Offer> offers) {
  // Their room changes with every server that starts, and what they advertise seldom does.
  const bool advertise_the_same = std::ranges::equal(offers, offers_, [](const Offer& one, const Offer& other) {
    return one.pool == other.pool && one.version == other.version && one.meta == other.meta;
  });
  offers_ = std::move(offers);
  if (advertise_the_same) return;
  for (auto& [requirements, group] : groups_) group.accepted = accepted_by(requirements);
}

Waiting WaitingMatches::count(Waiting counted) const {
  std::vector<const Group*> by_choice;
  for (const auto& [requirements, group] : groups_) {
    if (!group.accepted.empty()) by_choice.push_back(&group);
  }
  std::ranges::stable_sort(by_choice, {}, [](const Group* group) { return group->accepted.size(); });
  for (const Group* group : by_choice) {
    int64_t left = group->matches;
    for (auto place = group->accepted.begin(); place != group->accepted.end() && left > 0; ++place) {
      const Offer& offer = offers_[*place];
      const auto earlier = counted.find(offer.pool);
      const int64_t room = offer.room - (earlier == counted.end() ? 0 : earlier->second);
      if (room <= 0) continue;
      counted[offer.pool] += std::min(room, left);
      left -= room;
    }
    if (left > 0) counted[offers_[group->accepted.front()].pool] += left;
  }
  return counted;
}

}  // namespace fleet::service
