#pragma once

#include "service/matchmaker/criteria.h"
#include "service/matchmaker/unmet_demand.h"

namespace fleet::service {

using matchmaker::Offer;
using matchmaker::PoolKey;
using matchmaker::Waiting;

// The servers that a match would take.
struct Requirements {
  matchmaker::Filters filters;
  int64_t canary_revision = 0;  // If it takes only that canary's, whose version may be the old revision's too.
  bool shuns_previous = false;  // The version in its filters is a pool's, and its caller may have named none.

  static Requirements for_pool_of(const Offer& offer);
  bool admits(const Offer& offer) const;
  auto operator<=>(const Requirements&) const = default;
};

// Shares out the matches that wait among the pools that could serve them. Matches with equal requirements are one
// group, which is held against the offers once, so a count costs no more as more of them wait.
class WaitingMatches {
 public:
  // Calls that overlap under one key are one match.
  void add(const std::string& key, const Requirements& requirements);
  void remove(const std::string& key);
  bool contains(const std::string& key) const { return matches_.contains(key); }

  void set_offers(std::vector<Offer> offers);  // The better first.
  const std::vector<Offer>& offers() const { return offers_; }

  // Adds them to those that are counted already. Each goes to the first offer that it accepts and that has room left,
  // or else to the first that it accepts. Those with the least choice go first.
  Waiting count(Waiting counted) const;
  size_t cost_of_a_count() const { return groups_.size() + offers_.size(); }

 private:
  struct Group {
    int64_t matches = 0;
    std::vector<size_t> accepted;  // Places in `offers_`.
  };
  using Groups = std::map<Requirements, Group>;

  struct Match {
    size_t calls = 0;
    Groups::iterator group;
  };

  std::vector<size_t> accepted_by(const Requirements& requirements) const;

  std::vector<Offer> offers_;
  Groups groups_;
  std::map<std::string, Match> matches_;  // By key.
};

}  // namespace fleet::service
