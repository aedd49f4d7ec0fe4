#pragma once

#include <deque>
#include <set>

#include "service/providers/kubernetes/cluster_view.h"
#include "service/providers/kubernetes/pod_reconciler.h"
#include "service/providers/kubernetes/write_queue.h"

namespace fleet::kubernetes {

// Servers as pods: turns what a plan asks into requests to the API server.
class PodProvider final : public ClusterProvider {
 public:
  PodProvider(io::Loop& loop, Settings settings, service::Context& context, deployments::DeploymentCache& cache,
              ClusterView::IsOurs is_ours);

  Result<> check(const std::string& app, const wire::StartRequest& start_request) const override;
  void start(const std::string& app, const planner::Launch& launch, const wire::StartRequest& start_request) override;
  Time follow(const std::string& app, const planner::Plan& plan, planner::PlanClock clock) override;
  void stand_down(const std::string& app) override;

 private:
  struct Start {
    std::string app;
    wire::LaunchId launch;
    std::string name;
    std::string manifest;
    bool is_in_doubt = false;  // A request for it has had no clear answer, so its pod may exist.
  };

  // They take turns, so that one which is always refused holds up no other.
  struct ActionQueue {
    using Key = std::pair<std::string, ServerId>;
    std::map<Key, PodAction> waiting;
    Key last;
  };

  std::optional<WriteQueue::Write> next_start();
  bool settle_start(Start start, const ApiConnection::Answer& answer);
  std::optional<WriteQueue::Write> next_action(ActionQueue& actions);
  WriteQueue::Write write_for(const std::string& app, const PodAction& action);
  void give_up(const Start& start, const std::string& failure);

  const Settings settings_;
  const std::string pods_path_;
  ClusterView view_;
  std::deque<Start> starts_;
  std::set<std::string> under_way_;  // The names of the starts that await their answers.
  ActionQueue marks_;
  ActionQueue removals_;
  deployments::ResendLimiter resends_;
  WriteQueue write_queue_;
};

// Without settings it refuses every file, and the deployments that are stored say why they start nothing.
std::unique_ptr<deployments::Provider> make_provider(io::Loop& loop, const std::optional<Settings>& settings,
                                                     service::Context& context, deployments::DeploymentCache& cache,
                                                     ClusterView::IsOurs is_ours);

}  // namespace fleet::kubernetes
