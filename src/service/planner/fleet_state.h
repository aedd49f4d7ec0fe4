#pragma once

#include <memory>
#include <unordered_map>

#include "service/planner/deployment.h"
#include "service/planner/replica.h"

namespace fleet::planner {

// A deployment and its launches.
struct DeploymentState {
  std::optional<Deployment> deployment;  // Without one, which our copy may only lack, they are left alone.
  std::vector<Replica> replicas;         // Side by side, since each plan reads them all.
  std::map<ServerId, Launch> ended;

  int64_t last_launched_revision() const;  // 0 if there is no launch.
};

// One app's deployments, nodes and launches, kept up to date change by change.
class FleetState {
 public:
  const wire::ByName<DeploymentState>& groups() const { return groups_; }
  const std::map<wire::NodeId, Node>& nodes() const { return nodes_; }
  const Node& cluster() const { return *cluster_; }
  const std::vector<std::string>& complaints() const { return complaints_; }
  const std::map<ServerId, KnownPod>& pods() const { return pods_; }
  const std::set<ServerId>& stray_pods() const { return stray_pods_; }
  std::set<ServerId> pods_on(const std::string& machine) const;
  const Deployment* find_deployment(std::string_view name) const;
  const Node* find_node(const wire::NodeId& id) const;
  const Replica* find(const ServerId& id) const;
  const Replica* find(const wire::LaunchId& id) const;

  void set_deployment(const std::string& name, std::optional<Deployment> deployment);
  void set_launch(const ServerId& id, std::optional<Launch> launch, Time now);
  void set_node(const wire::NodeId& id, std::optional<NodeRecord> record, Time cut_off_at, Time now);
  void set_draining(const wire::NodeId& id, bool draining, Time now);
  void set_server(const ServerId& id, const service::Server* server, Time now);

  void set_cluster(const ClusterState& state);
  void set_pod(const ServerId& id, const std::optional<Pod>& pod, Time now);

 private:
  struct Place {
    DeploymentState* group;
    size_t index;
  };

  Replica* replica(const ServerId& id);
  Node& node(const wire::NodeId& id, Time now);
  void remove_replica(const ServerId& id, Time now);
  void match_slots(Node& node, Time now);
  void match_pod(const ServerId& id, Time now);
  void drop_if_empty(const std::string& name);

  wire::ByName<DeploymentState> groups_;
  std::map<wire::NodeId, Node> nodes_;
  std::unordered_map<std::string, Place> places_;      // By server.
  std::unordered_map<std::string, ServerId> servers_;  // By launch.
  std::map<ServerId, std::string> ended_in_;

  std::unique_ptr<Node> cluster_ = std::make_unique<Node>();
  std::vector<std::string> complaints_;
  std::map<ServerId, KnownPod> pods_;
  std::set<ServerId> stray_pods_;
  wire::ByName<std::set<ServerId>> machines_;
};

}  // namespace fleet::planner
