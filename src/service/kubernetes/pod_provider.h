#pragma once

#include <deque>
#include <set>

#include "service/kubernetes/cluster_view.h"
#include "service/kubernetes/errands.h"
#include "service/providers/provider.h"

namespace fleet::kubernetes {

// Servers as pods: turns what a plan asks into requests to the API server.
class PodProvider final : public providers::Provider {
 public:
  PodProvider(io::Loop& loop, Settings settings, service::Context& context, providers::Census& census,
              ClusterView::IsOurs is_ours);

  Result<> check(const std::string& app, const wire::Order& order) const override;
  void start(const std::string& app, const scaler::Launch& launch, const wire::Order& order) override;
  Time follow(const std::string& app, const scaler::Plan& plan) override;

 private:
  struct Start {
    std::string app;
    wire::LaunchId launch;
    std::string name;
    std::string manifest;
    bool is_in_doubt = false;  // A request for it has had no clear answer, so its pod may exist.
  };

  // They take turns, so that one which is always refused holds up no other.
  struct Chores {
    using Key = std::pair<std::string, ServerId>;
    std::map<Key, scaler::PodChore> waiting;
    Key last;
  };

  std::optional<Errands::Errand> next_start();
  bool settle_start(Start start, const ApiLine::Answer& answer);
  std::optional<Errands::Errand> next_chore(Chores& chores);
  Errands::Errand errand_for(const std::string& app, const scaler::PodChore& chore);
  void give_up(const Start& start, const std::string& failure);

  const Settings settings_;
  const std::string pods_path_;
  service::Context& context_;
  providers::Census& census_;
  ClusterView view_;
  std::deque<Start> starts_;
  std::set<std::string> under_way_;  // The names of the starts that await their answers.
  Chores marks_;
  Chores removals_;
  providers::Reminders reminders_;
  Errands errands_;
};

}  // namespace fleet::kubernetes
