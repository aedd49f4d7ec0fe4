#pragma once

#include "service/planner/fleet_state.h"

namespace fleet::planner {

// Where a deployment's servers have failed to start. Such a node is tried last, with one server at a time, and only
// after a wait that doubles.
class FailureBackoff {
 public:
  struct Failure {
    const Launch* last = nullptr;
    bool may_try = true;
  };

  FailureBackoff(const DeploymentState& group, PlanClock& clock);

  void add(const Launch& failing) {
    backoff_[{failing.node, failing.role.revision}] = {&failing, false};
  }  // In this plan.
  const Failure* find(const wire::NodeId& node, int64_t revision) const;

 private:
  std::map<std::pair<wire::NodeId, int64_t>, Failure> backoff_;
};

// Hands out the free slots of one plan, from the fullest node on, so that the emptiest can be given back.
class Placement {
 public:
  struct Request {
    std::string_view deployment;
    const Revision& revision;
    std::string_view location;  // Empty for any.
    const FailureBackoff& backoff;
  };

  struct Shortage {
    bool is_lack_of_slots = false;  // And not something that waiting may mend.
    std::string words;
  };

  explicit Placement(const FleetState& fleet);

  // As many of `count` as there is room for.
  int64_t place(const Request& request, int64_t count, Time now, std::vector<Launch>& starts);
  Shortage explain(const Request& request, PlanClock& clock) const;
  wire::ByName<int64_t> free_by_location(const Request& request) const;

 private:
  struct Room {
    const Node* node;
    int64_t free;

    bool suits(const Request& request) const {
      return node->id.empty() == request.revision.server_template.pod.has_value() &&
             (request.location.empty() || node->record.location == request.location);
    }
  };

  Shortage explain_cluster(const Request& request) const;

  std::vector<Room> rooms_;  // The cluster's is the last.
};

}  // namespace fleet::planner
