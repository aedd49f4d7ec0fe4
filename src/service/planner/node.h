#pragma once

#include <set>

#include "wire/node.h"

namespace fleet::planner {

// What a node last said, as the store keeps it.
struct NodeRecord {
  static constexpr size_t kMaxSlots = 2 * wire::kMaxSlots;  // Servers may still run in slots that it no longer has.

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

struct Node {
  wire::NodeId id;
  NodeRecord record;
  Time cut_off_at;
  bool draining = false;
  std::set<ServerId> servers;            // Of its launches.
  std::vector<wire::SlotStatus> strays;  // What it runs beside those.

  bool connected() const { return cut_off_at == kNever; }
  int64_t load() const { return std::ssize(servers) + std::ssize(strays); }
  int64_t free_slots() const { return std::max<int64_t>(record.capacity - load(), 0); }
  bool takes_launches() const { return connected() && !draining && record.status.unavailable.empty(); }
};

}  // namespace fleet::planner
