#pragma once

#include <unordered_map>

#include "service/planner/deployment.h"
#include "service/planner/machine.h"
#include "service/planner/node.h"
#include "service/planner/replica.h"
#include "service/planner/traffic.h"

namespace fleet::planner {

// A deployment and its launches.
struct DeploymentState {
  std::optional<Deployment> deployment;  // Without one, which our copy may only lack, they are left alone.
  std::vector<Replica> replicas;         // Side by side, since each plan reads them all.
  std::map<ServerId, Launch> ended;
  StartTimes start_times;
  wire::ByName<Traffic> traffic;  // Of the pools whose buffers size themselves, by location.

  int64_t last_launched_revision() const;  // 0 if there is no launch.
};

// One app's deployments, places, machines and launches, kept up to date change by change.
class FleetState {
 public:
  const wire::ByName<DeploymentState>& groups() const { return groups_; }
  const std::map<wire::NodeId, Node>& nodes() const { return nodes_; }
  const std::map<wire::NodeId, Place>& other_places() const { return other_places_; }
  const std::vector<MachineGroup>& machine_groups() const { return machine_groups_; }
  const std::map<wire::NodeId, Machine>& machines() const { return machines_; }
  const MachineGroup* find_machine_group(std::string_view name) const;
  const MachineGroupRecord& machine_group_record(std::string_view name) const;
  const Machine* find_machine(const wire::NodeId& name) const;
  const Place* find_elastic_place(std::string_view provider) const;
  const Deployment* find_deployment(std::string_view name) const;
  const Node* find_node(const wire::NodeId& id) const;
  const Replica* find(const ServerId& id) const;
  int64_t count_connected(const Node& node) const;  // Of its servers.
  const Replica* find(const wire::LaunchId& id) const;
  const Node* find_finisher(const ServerId& id, std::string_view token_hash) const;  // The node that lists it.
  const Place* place_of(const ServerId& id) const;                                   // Of a launch or a finisher.
  std::string_view where_it_failed(const Launch& launch) const;                      // For people.
  std::string describe_failure(const Launch& launch) const;

  void set_deployment(const std::string& name, std::optional<Deployment> deployment);
  void set_launch(const ServerId& id, std::optional<Launch> launch, Time now);
  void set_node(const wire::NodeId& id, std::optional<NodeRecord> record, Time cut_off_at, Time now);
  void set_drain(const wire::NodeId& id, std::optional<Drain> drain, Time now);
  void set_machine(const wire::NodeId& name, std::optional<Machine> machine, Time now);
  void set_machine_groups(std::vector<MachineGroup> groups, Time now);
  void set_machine_group_record(const std::string& name, MachineGroupRecord record) {
    machine_group_records_[name] = std::move(record);
  }
  void set_server(const ServerId& id, const service::Server* server, Time now);

  // For a provider whose places are not in the store. It may see a server before we have read its launch.
  void set_place(const Place& place);
  void set_observation(const ServerId& id, const wire::LaunchId& launch, std::optional<Observation> seen, Time now);

 private:
  struct Position {
    DeploymentState* group;
    size_t index;
  };

  Replica* replica(const ServerId& id);
  Node& node(const wire::NodeId& id, Time now);
  void remove_replica(const ServerId& id, Time now);
  void classify(Node& node) const;
  void match_slots(Node& node, Time now);
  void match_observation(Replica& one, Time now);
  void drop_if_empty(const std::string& name);

  wire::ByName<DeploymentState> groups_;
  std::map<wire::NodeId, Node> nodes_;
  std::vector<MachineGroup> machine_groups_;
  wire::ByName<MachineGroupRecord> machine_group_records_;
  std::map<wire::NodeId, Machine> machines_;
  std::map<wire::NodeId, Place> other_places_{{wire::NodeId(), Place()}};  // No node has the empty id.
  std::map<std::pair<ServerId, wire::LaunchId>, Observation> observations_;
  std::unordered_map<std::string, Position> positions_;  // By server.
  std::unordered_map<std::string, ServerId> servers_;    // By launch.
  std::map<ServerId, std::string> ended_in_;
  std::map<std::pair<ServerId, std::string>, wire::NodeId> finishers_;  // By server and token.
};

}  // namespace fleet::planner
