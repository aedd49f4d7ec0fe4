#include "service/planner/placement.h"

#include "base/text.h"

namespace fleet::planner {

namespace {

Millis wait_after(const Launch& failed) {
  return std::min<Millis>(1s * (1 << std::clamp<int64_t>(failed.attempt - 1, 0, 6)), 60s);
}

std::string describe(const Launch& failed) {
  return cat(failed.role.server, " failed to start on ", failed.place(), ": ", failed.failure);
}

}  // namespace

FailureBackoff::FailureBackoff(const DeploymentState& group, PlanClock& clock) {
  const auto note = [&](const Launch& launch) {
    if (launch.failure.empty() || launch.created_at < group.deployment->since) return;
    const Launch*& last = backoff_[{launch.node, launch.role.revision}].last;
    if (last == nullptr || std::tie(last->created_at, last->ended_at) < std::tie(launch.created_at, launch.ended_at)) {
      last = &launch;
    }
  };
  for (const auto& [id, launch] : group.ended) note(launch);
  for (const Replica& replica : group.replicas) note(replica.launch);
  if (backoff_.empty()) return;

  for (const Replica& replica : group.replicas) {
    const auto found = backoff_.find({replica.launch.node, replica.launch.role.revision});
    if (found == backoff_.end() || replica.launch.created_at <= found->second.last->created_at) continue;
    if (replica.launch.has_worked) {
      backoff_.erase(found);
    } else {
      found->second.may_try = false;
    }
  }
  for (auto& [key, failure] : backoff_) {
    failure.may_try = failure.may_try && clock.has_passed(failure.last->ended_at, wait_after(*failure.last));
  }
}

const FailureBackoff::Failure* FailureBackoff::find(const wire::NodeId& node, int64_t revision) const {
  const auto found = backoff_.empty() ? backoff_.end() : backoff_.find({node, revision});
  return found == backoff_.end() ? nullptr : &found->second;
}

Placement::Placement(const FleetState& fleet) {
  const auto add = [this](const Node& node) {
    rooms_.push_back({&node, node.takes_launches() ? node.free_slots() : 0});
  };
  for (const auto& [id, node] : fleet.nodes()) add(node);
  std::ranges::stable_sort(rooms_, std::greater(), [](const Room& room) { return room.node->load(); });
  add(fleet.cluster());
}

int64_t Placement::place(const Request& request, int64_t count, Time now, std::vector<Launch>& starts) {
  int64_t placed = 0;
  for (const bool despite_failure : {false, true}) {
    for (Room& room : rooms_) {
      if (placed >= count) return placed;
      if (room.free == 0 || !room.suits(request)) continue;
      const FailureBackoff::Failure* failure = request.backoff.find(room.node->id, request.revision.number);
      if ((failure != nullptr) != despite_failure || (despite_failure && !failure->may_try)) continue;
      const int64_t here = despite_failure ? 1 : std::min(room.free, count - placed);
      starts.insert(starts.end(), here,
                    {.role = {.deployment = std::string(request.deployment), .revision = request.revision.number},
                     .node = room.node->id,
                     .location = room.node->record.location,
                     .created_at = now,
                     .attempt = despite_failure ? failure->last->attempt + 1 : 1,
                     .bad_machine = despite_failure ? failure->last->bad_machine : ""});
      room.free -= here;
      placed += here;
    }
  }
  return placed;
}

// Only its scheduler knows whether it has room, so nothing is said of that here.
Placement::Shortage Placement::explain_cluster(const Request& request) const {
  const Node& cluster = *rooms_.back().node;
  if (!cluster.takes_launches()) return {false, cluster.record.status.unavailable};
  if (!rooms_.back().suits(request)) {
    return {false, cat("the cluster is not in ", request.location, ": see kubernetes.location")};
  }
  const FailureBackoff::Failure* failure = request.backoff.find(cluster.id, request.revision.number);
  return {false, failure != nullptr ? describe(*failure->last) : ""};
}

Placement::Shortage Placement::explain(const Request& request, PlanClock& clock) const {
  if (request.revision.server_template.pod) return explain_cluster(request);
  const std::string where = request.location.empty() ? "" : cat(" in ", request.location);
  Shortage shortage{true, cat("no node", where, " is connected")};
  for (const Room& room : rooms_) {
    const Node& node = *room.node;
    if (!room.suits(request)) continue;
    if (const auto* failure = request.backoff.find(node.id, request.revision.number);
        failure != nullptr && room.free > 0) {
      return {false, describe(*failure->last)};
    }
    if (!node.connected()) {
      if (node.free_slots() > 0 && !clock.has_watched(node.cut_off_at, Replica::kCutOffGrace)) {
        shortage.is_lack_of_slots = false;
      }
    } else if (!node.record.status.unavailable.empty()) {
      shortage.words = cat(node.id, " takes no server: ", node.record.status.unavailable);
    } else if (shortage.words.starts_with("no node")) {
      shortage.words = cat("no node", where, " has a free slot");
    }
  }
  return shortage;
}

wire::ByName<int64_t> Placement::free_by_location(const Request& request) const {
  wire::ByName<int64_t> free;
  for (const Room& room : rooms_) {
    if (!room.suits(request) || !room.node->connected()) continue;
    const FailureBackoff::Failure* failure = request.backoff.find(room.node->id, request.revision.number);
    const int64_t slots = request.revision.server_template.pod ? Scale::kMaxServers : room.free;
    free[room.node->record.location] += failure == nullptr ? slots : std::min<int64_t>(slots, failure->may_try ? 1 : 0);
  }
  return free;
}

}  // namespace fleet::planner
