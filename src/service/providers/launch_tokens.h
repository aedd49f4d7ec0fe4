#pragma once

#include "base/text.h"
#include "service/fleet/switchboard.h"
#include "service/providers/census.h"

namespace fleet::providers {

// The token of a launch's agent is good for that one server, until the launch ends. Only its hash is stored.
class LaunchTokens {
 public:
  struct Crypto {
    std::function<std::string()> make_secret;
    std::function<std::string(std::string_view)> hash;
  };

  LaunchTokens(Census& census, Crypto crypto) : census_(census), crypto_(std::move(crypto)) {}

  static bool looks_like_one(std::string_view token) { return token.starts_with(kPrefix); }

  std::string issue(const std::string& app, scaler::Launch& launch) const {
    std::string token = cat(kPrefix, app, "/", launch.role.server, "/", crypto_.make_secret());
    launch.token_hash = crypto_.hash(token);
    return token;
  }

  std::optional<service::Address> holder_of(std::string_view token) const {
    const auto parts = split(token, '/');
    const auto fleet =
        looks_like_one(token) && parts.size() >= 4 ? census_.all().find(std::string(parts[1])) : census_.all().end();
    const scaler::Member* member =
        fleet == census_.all().end() ? nullptr : fleet->second.find(ServerId(std::string(parts[2])));
    if (member == nullptr || member->launch.token_hash != crypto_.hash(token)) return std::nullopt;
    return service::Address{fleet->first, member->launch.role.server};
  }

 private:
  static constexpr std::string_view kPrefix = "launch/";

  Census& census_;
  Crypto crypto_;
};

}  // namespace fleet::providers
