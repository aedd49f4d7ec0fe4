#pragma once

#include "service/deployments/deployment_cache.h"
#include "service/deployments/provider.h"
#include "service/providers/kubernetes/pod.h"
#include "service/providers/kubernetes/pod_file.h"

namespace fleet::kubernetes {

// The half of the provider that needs no API server. It keeps the pods that it is shown, and reports them in the
// planner's words.
class ClusterProvider : public deployments::Provider {
 public:
  ClusterProvider(service::Context& context, deployments::DeploymentCache& cache);

  void check_file(const Field& top, const planner::DeploymentFile& file) const override { check_pod_file(top, file); }
  std::vector<std::string> warnings(const std::string& app, const planner::DeploymentFile& file) const override;
  Result<std::string> address_of(const std::string& app, const planner::Replica& replica) const override;

  std::vector<planner::Stray> strays(const std::string& app) const override;
  std::optional<planner::Stray> stray_of_another_store(const std::string& app, const ServerId& id) const override;

  const Pods& pods_of(const std::string& app) { return pods_[app]; }
  void set_pod(const std::string& app, const ServerId& id, const std::optional<Pod>& pod);

 protected:
  std::string store_id(const std::string& app) const;

  service::Context& context_;
  deployments::DeploymentCache& cache_;

 private:
  static std::optional<planner::Stray> as_stray(const planner::FleetState& fleet, const ServerId& id, const Pod& pod,
                                                std::string_view our_store);
  void record_lack_of_memory(const std::string& app, const ServerId& id, const Pod& pod);

  std::map<std::string, Pods> pods_;
};

}  // namespace fleet::kubernetes
