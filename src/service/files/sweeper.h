#pragma once

#include <stop_token>

#include "service/deployments/deployment_cache.h"
#include "service/files/catalog.h"
#include "service/files/storage_thread.h"

namespace fleet::files {

// Removes the blobs that no kept build needs, for the apps that this instance leads. One commit decides what a sweep
// may remove, and nothing can come to need that afterwards. So a sweep may be slow, be paused, or overlap another.
class Sweeper {
 public:
  static constexpr Millis kPeriod = 1s;
  static constexpr Millis kWaitAfterFailure = 10min;

  Sweeper(service::Context& context, deployments::DeploymentCache& cache, Catalog& catalog,
          const Storage::Open& storage);
  ~Sweeper() { stop_.request_stop(); }

 private:
  void hold_off(const std::string& app);
  std::optional<std::vector<std::string>> plan(const std::string& app, const Space& space);
  void begin(const std::string& app);
  void remove_garbage(const std::string& app, const Space& space, PushedBuilds kept);
  void try_later(const std::string& app, const Error& error);

  service::Context& context_;
  deployments::DeploymentCache& cache_;
  Catalog& catalog_;
  std::map<std::string, Time> idle_until_;  // By app. kNever while it is being swept.
  std::stop_source stop_;
  StorageThread thread_;
  Timer timer_{context_.scheduler};
};

}  // namespace fleet::files
