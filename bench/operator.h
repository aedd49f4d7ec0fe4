#pragma once

#include <thread>

#include "tools.h"

namespace fleet::bench {

inline constexpr auto kDeploymentPath = "/v1/apps/dev/deployments/bench";

// Looks after the deployment `bench`.
class Operator {
 public:
  explicit Operator(const std::string& port) : http_(port) {}

  Json call(std::string_view method, const std::string& path, const Json& body = Json::object()) {
    return *Json::parse(http_.call(Http::request(method, path, body.dump())));
  }

  void await(const std::string& path, const std::function<bool(const Json&)>& is_so) {
    for (const auto start = Clock::now(); !is_so(call("GET", path)); std::this_thread::sleep_for(2ms)) {
      if (milliseconds_since(start) > 60'000) give_up("waited in vain for " + path);
    }
  }

  void await_ready(int64_t servers) {
    await("/v1/apps/dev/fleet-state?limit=0",
          [&](const Json& fleet) { return fleet["counts"]["ready"].integer() == servers; });
  }

  void await_none() {
    await(kDeploymentPath, [](const Json& deployment) {
      return deployment["state"] == "complete" && deployment["servers"].items().empty();
    });
  }

  void keep(int64_t servers) { call("PATCH", cat(kDeploymentPath, "/scale"), {{"min", servers}}); }

 private:
  Http http_;
};

}  // namespace fleet::bench
