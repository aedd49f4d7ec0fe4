#pragma once

#include <functional>

#include "base/json.h"

// Discovery's answers about deployments, for people.
namespace fleet::ctl {

std::string name_revision(const Json& one);
std::string conditions_of(const Json& deployment, bool has_shown_cause = false);
int64_t count_servers(const Json& deployment, const char* key,
                      const std::function<bool(const Json&)>& is_meant = nullptr);

std::string describe_deployments(const Json& answer);
std::string describe_deployment(const Json& deployment);
std::string describe_rollback(const Json& deployment);
std::string describe_progress(const Json& deployment);
std::string describe_manual_scale(const Json& answer);
std::string describe_difference(const Json& edit);

}  // namespace fleet::ctl
