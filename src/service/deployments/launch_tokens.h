#pragma once

#include "base/text.h"
#include "service/deployments/deployment_cache.h"
#include "service/instances/request_router.h"

namespace fleet::deployments {

// The token of a launch's agent is good for that one server, until the launch ends. A finisher's is made by its node,
// and is good for as long as that lists it. Only their hashes are stored.
class LaunchTokens {
 public:
  struct Crypto {
    std::function<std::string()> make_secret;
    std::function<std::string(std::string_view)> hash;
  };

  LaunchTokens(DeploymentCache& cache, Crypto crypto) : cache_(cache), crypto_(std::move(crypto)) {}

  static bool looks_like_one(std::string_view token) { return token.starts_with(kPrefix); }

  // The agent must send it with `key` at its end.
  std::string issue(const std::string& app, planner::Launch& launch, std::string_view key) const {
    std::string token = cat(kPrefix, app, "/", launch.role.server, "/", crypto_.make_secret());
    launch.role.token_hash = crypto_.hash(cat(token, key));
    return token;
  }

  struct Holder {
    service::PeerAddress address;
    std::string deployment;
  };

  // Whose a token says that it is, in an app that we know.
  struct Reading {
    std::string app;
    ServerId server;
    std::string hash;
  };

  std::optional<Reading> read(std::string_view token) const {
    const auto parts = split(token, '/');
    if (!looks_like_one(token) || parts.size() < 4 || !cache_.all().contains(std::string(parts[1]))) {
      return std::nullopt;
    }
    return Reading{std::string(parts[1]), ServerId(std::string(parts[2])), crypto_.hash(token)};
  }

  std::optional<Holder> holder_of(std::string_view token) const {
    const std::optional<Reading> reading = read(token);
    if (!reading) return std::nullopt;

    const auto& [app, id, hash] = *reading;
    const planner::FleetState& fleet = cache_[app];
    const planner::Replica* replica = fleet.find(id);
    if (replica != nullptr && replica->launch.role.token_hash == hash) {
      return Holder{{app, id}, replica->launch.role.deployment};
    }
    // A copy of a machine's disk would finish launches that run on in the original.
    if (replica != nullptr && (replica->place->connected() || replica->report.connected())) return std::nullopt;
    if (fleet.find_finisher(id, hash) == nullptr) return std::nullopt;
    return Holder{{app, id}, id.str().substr(0, id.str().rfind('-'))};
  }

 private:
  static constexpr std::string_view kPrefix = "launch/";

  DeploymentCache& cache_;
  Crypto crypto_;
};

}  // namespace fleet::deployments
