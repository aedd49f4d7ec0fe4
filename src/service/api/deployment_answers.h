#pragma once

// What the answers of deployments.cpp and deployment_status.cpp share.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

Shape shape_for(Of<planner::Amount> type);
Shape shape_for(Of<planner::Scale> type);

inline constexpr std::array<std::string_view, 2> kProviders = {"nodes", "kubernetes"};
inline constexpr FieldName kManualScale =
    about("manualScale", "What was set by hand, until a file brings another scale");

inline std::optional<std::string> version_of(const planner::Deployment& deployment, int64_t number) {
  const planner::Revision* revision = deployment.find(number);
  if (revision == nullptr) return std::nullopt;
  return revision->server_template.version;
}

struct RolloutPolicy {
  const planner::Policy& policy = kBlank<planner::Policy>;

  static void fields(auto& self, auto& field) {
    field("surge", self.policy.surge)(about("canary", "Percent of the matches"), self.policy.canary_percent);
    field("readyTimeoutSeconds", self.policy.ready_timeout.count());
    field(about("trialSeconds", "How long a new revision must stay up before it replaces a good one"),
          self.policy.trial_time.count());
    field(about("keepPreviousSeconds",
                "How long after a release a match may still name the version before it. At most 30 days."),
          self.policy.keep_previous.count());
    const auto& increase = self.policy.max_usage_increase;
    field.or_null(about("maxUsageIncrease", R"(Such as "25%". A release that clearly needs more is rolled back.)"),
                  increase ? cat(*increase, "%") : "");
  }
};

}  // namespace fleet::api
