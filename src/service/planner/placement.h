#pragma once

#include <list>
#include <span>

#include "service/planner/plan.h"

// A plan's second step: where servers go, and where they are taken from.
namespace fleet::planner {

// Where a deployment's servers have failed to start. Such a place is tried last, with one server at a time, and only
// after a wait that doubles.
class FailureBackoff {
 public:
  struct Failure {
    const Launch* last = nullptr;
    Time over_at = kNever;
    bool may_try = true;
    bool is_isolated =
        false;  // It was one machine's, in an elastic place where the revision works. Nothing waits for it.
  };
  using Failures = std::map<std::pair<wire::NodeId, int64_t>, Failure>;  // By place and revision.

  FailureBackoff(const DeploymentState& group, PlanClock& clock);

  void add(const Launch& failing);  // One that this plan withdraws.
  const Failures& all() const { return backoff_; }
  const Failure* find(const wire::NodeId& place, int64_t revision) const;
  // False if the place must wait. After a failure it has one try.
  bool take_try(const wire::NodeId& place, int64_t revision);

 private:
  Failures backoff_;
};

// Hands out the room of one plan, tier by tier and from the fullest place on, so that the emptiest can be given back.
class Placement {
 public:
  struct Shortage {
    bool is_lack_of_room = false;  // And not something that waiting may mend.
    std::string words;
    bool needs_untried_place = false;  // Only a try on another node can show whose fault a failure is.
  };

  Placement(const FleetState& fleet, PlanClock& clock);

  bool is_open(const Place& place) const { return place.takes_launches() && !overdue_.contains(&place); }

  // Adds up to `count` starts in that location, or in any if it is empty, and answers how many. The caller takes a
  // shortfall for a lack of room, and may withdraw a server to make some: a limit of any other kind belongs in `count`.
  int64_t place(Pool& pool, ReplicaSet& set, std::string_view location, int64_t count, Time now, Plan& plan);
  Shortage explain(const Pool& pool, const ReplicaSet& set) const;
  bool can_rent_in(std::string_view location, const Revision& revision) const;
  bool may_room_return(const Pool& pool,
                       const Revision& revision) const;  // A place that has some has just fallen silent.
  // Withdraws those of the set's launches that wait for a slow download, as far as other places have room for them.
  void leave_slow_places(const Pool& pool, const ReplicaSet& set, Plan& plan) const;

  // Keeps what is free in that place from this plan's starts, up to what a server needs that will fit there once others
  // have left. Otherwise smaller servers would take the room piece by piece.
  void hold_back(const Place& place, const Resources& needs);
  void hold_back_for(const Pool& pool, const Revision& revision, std::span<const Replica* const> leavers);
  Resources free_in(const Place& place) const { return rooms_.at(place.id.str()).free; }

  // These come before any start, so that an offer does not change with our own answer to it.
  void offer_room_of(const Replica& spare);  // A match that waits could have it.
  // Tells the matchmaker how many more matches the set could take, by location.
  void offer(const Pool& pool, const ReplicaSet& set, Plan& plan) const;

 private:
  struct Room {
    const Place* place;
    Resources free;
    Resources spare;  // Of servers that would give way to a match that waits.

    int64_t offered(const Resources& needs, const Resources& more = {}) const {
      return place->is_elastic ? Scale::kMaxServers : (free + more).room_for(needs);
    }
  };

  // Some places, summed up once, so that no pool has to look at each.
  struct Area {
    std::list<Room*> rooms;  // In that order. One that is found to be full is dropped.
    std::vector<const Room*> connected;
    // By a server's needs, of which a fleet has few.
    mutable std::map<Resources, int64_t> offered;
    mutable std::map<Resources, Shortage> shortages;
    bool may_room_return = false;
    std::string refusal;
    std::string unable;  // Of a place that is left out.
  };

  struct Areas {
    Area anywhere;
    wire::ByName<Area> by_location;
  };

  static std::set<ServerKind> find_server_kinds(const FleetState& fleet);
  void add_to(Area& area, Room& room, const ServerKind& kind, PlanClock& clock) const;
  Area* find_area(const Revision& revision, std::string_view location);
  const Area* find_area(const Revision& revision, std::string_view location) const;
  wire::ByName<int64_t> count_offered(const Pool& pool, const Revision& revision) const;
  int64_t count_room_beside_slow_places(const Pool& pool, const ReplicaSet& set, std::string_view location) const;
  static Shortage explain_lack(const Area& area, const Resources& needs);
  Shortage explain_elastic(const Pool& pool, const Revision& revision, const Place& elastic) const;

  const FleetState& fleet_;
  const Resources least_needs_;
  std::map<const Place*, Time> overdue_;    // Since when each has owed word of a launch.
  std::map<std::string_view, Room> rooms_;  // By the place's id.
  std::map<ServerKind, Areas> areas_;
};

// Gives up that many of the set's servers: first those that wait for room, for which an elastic place would add
// machines, and then idle ones.
void release_surplus(const Pool& pool, ReplicaSet& set, int64_t surplus, Time now, Plan& plan);

}  // namespace fleet::planner
