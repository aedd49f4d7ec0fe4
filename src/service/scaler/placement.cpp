#include "service/scaler/placement.h"

#include "base/text.h"

namespace fleet::scaler {

namespace {

Millis wait_after(const Launch& failed) {
  return std::min<Millis>(1s * (1 << std::clamp<int64_t>(failed.attempt - 1, 0, 6)), 60s);
}

std::string describe(const Launch& failed) {
  return cat(failed.role.server, " failed to start on ", failed.place(), ": ", failed.failure);
}

}  // namespace

Troubles::Troubles(const Group& group, Clock& clock) {
  const auto note = [&](const Launch& launch) {
    if (launch.failure.empty() || launch.created_at < group.deployment->since) return;
    const Launch*& last = troubles_[{launch.node, launch.role.revision}].last;
    if (last == nullptr || std::tie(last->created_at, last->ended_at) < std::tie(launch.created_at, launch.ended_at)) {
      last = &launch;
    }
  };
  for (const auto& [id, launch] : group.ended) note(launch);
  for (const Member& member : group.members) note(member.launch);
  if (troubles_.empty()) return;

  for (const Member& member : group.members) {
    const auto found = troubles_.find({member.launch.node, member.launch.role.revision});
    if (found == troubles_.end() || member.launch.created_at <= found->second.last->created_at) continue;
    if (member.launch.has_worked) {
      troubles_.erase(found);
    } else {
      found->second.may_try = false;
    }
  }
  for (auto& [key, trouble] : troubles_) {
    trouble.may_try = trouble.may_try && clock.has_passed(trouble.last->ended_at, wait_after(*trouble.last));
  }
}

const Troubles::Trouble* Troubles::find(const wire::NodeId& node, int64_t revision) const {
  const auto found = troubles_.empty() ? troubles_.end() : troubles_.find({node, revision});
  return found == troubles_.end() ? nullptr : &found->second;
}

Placement::Placement(const Fleet& fleet) {
  const auto add = [this](const Node& node) {
    rooms_.push_back({&node, node.takes_launches() ? node.free_slots() : 0});
  };
  for (const auto& [id, node] : fleet.nodes()) add(node);
  std::ranges::stable_sort(rooms_, std::greater(), [](const Room& room) { return room.node->load(); });
  add(fleet.cluster());
}

int64_t Placement::place(const Request& request, int64_t count, Time now, std::vector<Launch>& starts) {
  int64_t placed = 0;
  for (const bool despite_trouble : {false, true}) {
    for (Room& room : rooms_) {
      if (placed >= count) return placed;
      if (room.free == 0 || !room.suits(request)) continue;
      const Troubles::Trouble* trouble = request.troubles.find(room.node->id, request.revision.number);
      if ((trouble != nullptr) != despite_trouble || (despite_trouble && !trouble->may_try)) continue;
      const int64_t here = despite_trouble ? 1 : std::min(room.free, count - placed);
      starts.insert(starts.end(), here,
                    {.role = {.deployment = std::string(request.deployment), .revision = request.revision.number},
                     .node = room.node->id,
                     .location = room.node->record.location,
                     .created_at = now,
                     .attempt = despite_trouble ? trouble->last->attempt + 1 : 1,
                     .bad_machine = despite_trouble ? trouble->last->bad_machine : ""});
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
  const Troubles::Trouble* trouble = request.troubles.find(cluster.id, request.revision.number);
  return {false, trouble != nullptr ? describe(*trouble->last) : ""};
}

Placement::Shortage Placement::explain(const Request& request, Clock& clock) const {
  if (request.revision.recipe.pod) return explain_cluster(request);
  const std::string where = request.location.empty() ? "" : cat(" in ", request.location);
  Shortage shortage{true, cat("no node", where, " is connected")};
  for (const Room& room : rooms_) {
    const Node& node = *room.node;
    if (!room.suits(request)) continue;
    if (const auto* trouble = request.troubles.find(node.id, request.revision.number);
        trouble != nullptr && room.free > 0) {
      return {false, describe(*trouble->last)};
    }
    if (!node.connected()) {
      if (node.free_slots() > 0 && !clock.has_watched(node.cut_off_at, Member::kCutOffGrace)) {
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
    const Troubles::Trouble* trouble = request.troubles.find(room.node->id, request.revision.number);
    const int64_t slots = request.revision.recipe.pod ? Scale::kMaxServers : room.free;
    free[room.node->record.location] += trouble == nullptr ? slots : std::min<int64_t>(slots, trouble->may_try ? 1 : 0);
  }
  return free;
}

}  // namespace fleet::scaler
