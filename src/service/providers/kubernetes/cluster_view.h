#pragma once

#include "service/providers/kubernetes/cluster_provider.h"
#include "service/providers/kubernetes/host_ports.h"
#include "service/providers/kubernetes/objects.h"
#include "service/providers/kubernetes/watcher.h"

namespace fleet::kubernetes {

// Watches our pods and the cluster's machines, and tells the provider. Every instance of Discovery has its own.
class ClusterView {
 public:
  using IsOurs = std::function<bool(const std::string& app)>;

  ClusterView(io::Loop& loop, const Settings& settings, service::Context& context, deployments::DeploymentCache& cache,
              ClusterProvider& provider, IsOurs is_ours);

  HostPorts& ports() { return ports_; }
  // kubectl drain refuses a pod that nothing controls, and Kubernetes deletes one whose owner has gone. The namespace
  // is an owner that cannot go first.
  Json owner(const std::string& name_space) const;
  std::string key_in(const std::string& name_space) const;  // Empty if it has none that we can read.
  std::vector<std::string> untainted_leaving_machines() const { return {leaving_.begin(), leaving_.end()}; }
  const SeenPod* find(const ServerId& id) const;
  void doubt_pods(const std::string& name_space) { namespaces_.at(name_space).pod_watcher.list_again(); }
  // Through the store, since only the instance that leads hears it.
  void complain(std::string_view topic, const std::string& words);

 private:
  struct Namespace {
    Namespace(io::Loop& loop, ClusterView& view, const std::string& name);

    std::string uid;
    std::string key;
    Watcher pod_watcher;
    Watcher own_watcher;
    Watcher key_watcher;
  };

  void put_pod(const std::string& name_space, const std::string& name, const Json& object);
  void erase_pod(const std::string& name_space, const std::string& name);
  void set_machine(const std::string& name, std::optional<Machine> machine);
  void set_key(const std::string& name_space, std::string key);
  void show(const std::string& name, const SeenPod& pod);
  void show_state();

  const Settings& settings_;
  service::Context& context_;
  deployments::DeploymentCache& cache_;
  ClusterProvider& provider_;
  const IsOurs is_ours_;
  HostPorts ports_;
  std::map<std::string, SeenPod> pods_;
  std::map<std::string, std::set<std::string>> pods_by_machine_;
  std::map<std::string, Machine> machines_;
  std::set<std::string> leaving_;  // The machines that are being deleted, and have no taint to say so.
  std::map<std::string, std::string> complaints_;
  planner::Place state_ = cluster_place();
  Watcher machine_watcher_;
  std::map<std::string, Namespace> namespaces_;
};

}  // namespace fleet::kubernetes
