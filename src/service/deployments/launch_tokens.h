#pragma once

#include "base/text.h"
#include "service/deployments/deployment_cache.h"
#include "service/instances/request_router.h"

namespace fleet::deployments {

// The token of a launch's agent is good for that one server, until the launch ends. Only its hash is stored.
class LaunchTokens {
 public:
  struct Crypto {
    std::function<std::string()> make_secret;
    std::function<std::string(std::string_view)> hash;
  };

  LaunchTokens(DeploymentCache& cache, Crypto crypto) : cache_(cache), crypto_(std::move(crypto)) {}

  static bool looks_like_one(std::string_view token) { return token.starts_with(kPrefix); }

  std::string issue(const std::string& app, planner::Launch& launch) const {
    std::string token = cat(kPrefix, app, "/", launch.role.server, "/", crypto_.make_secret());
    launch.token_hash = crypto_.hash(token);
    return token;
  }

  std::optional<service::PeerAddress> holder_of(std::string_view token) const {
    const auto parts = split(token, '/');
    if (!looks_like_one(token) || parts.size() < 4) return std::nullopt;
    const auto fleet = cache_.all().find(std::string(parts[1]));
    if (fleet == cache_.all().end()) return std::nullopt;
    const planner::Replica* replica = fleet->second.find(ServerId(std::string(parts[2])));
    if (replica == nullptr || replica->launch.token_hash != crypto_.hash(token)) return std::nullopt;
    return service::PeerAddress{fleet->first, replica->launch.role.server};
  }

 private:
  static constexpr std::string_view kPrefix = "launch/";

  DeploymentCache& cache_;
  Crypto crypto_;
};

}  // namespace fleet::deployments
