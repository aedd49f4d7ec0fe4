#pragma once

#include <set>

#include "service/planner/place.h"

namespace fleet::planner {

// What a node last said, as the store keeps it.
struct NodeRecord {
  static constexpr size_t kMaxSlots = 2 * wire::kMaxSlots;  // Servers may still run in slots that it no longer has.

  std::string identity;  // Of its state folder. Release 0.1.0 has none.
  std::string instance_id;
  std::string version;
  std::string location;
  std::string address;
  wire::NodeStatus status;
  int64_t capacity = 0;  // Its slots, but for those that take no server.
  wire::ByName<wire::SlotStatus> occupied;

  std::string owner;       // The instance of Discovery that has, or last had, its socket.
  std::string connection;  // Names that socket, so that nothing heard on an earlier one is written over it.
  std::string credential;  // The SHA-256 of the token that opened it. Release 0.1.0 did not store it.
  Time hung_up_at = kNever;
};

Json to_json(const NodeRecord& record);
NodeRecord read_node_record(const Field& field);

// Release 0.1.0 stored `true`, which reads as one with no deadline.
struct Drain {
  Time deadline = kNever;

  static void fields(auto& self, auto& field) { field("deadline", self.deadline); }
};

// A place whose state is in the store, so that every instance knows it.
struct Node : Place {
  static constexpr std::string_view kProvider = "nodes";

  NodeRecord record;
  std::optional<Drain> drain;            // An operator's.
  std::set<ServerId> servers;            // Of its launches.
  std::vector<wire::SlotStatus> strays;  // What it runs beside those.

  // And not for being a rented machine that is no longer needed.
  bool is_drained_from_outside() const { return drain || record.status.reclaimed_at != kNever; }
  Time deadline() const { return std::min(drain.value_or(Drain()).deadline, record.status.reclaimed_at); }
  bool is_drained() const { return draining && load() == 0 && record.status.has_delivered_all(); }
};

}  // namespace fleet::planner
