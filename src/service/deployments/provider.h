#pragma once

#include "service/planner/plan.h"

namespace fleet::deployments {

// Where servers run. It tells the DeploymentCache what it sees, decides nothing, and is asked only for what is
// committed.
class Provider {
 public:
  Provider() = default;
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  virtual ~Provider() = default;

  // Builds all that start() would send, and sends nothing.
  virtual Result<> check(const std::string& app, const wire::StartRequest& start_request) const = 0;
  // Asked once. If nothing comes of it, a later plan calls the launch off.
  virtual void start(const std::string& app, const planner::Launch& launch,
                     const wire::StartRequest& start_request) = 0;
  // Takes from each plan what is its to do, in place of the last one's. Answers when it wants the next.
  virtual Time follow(const std::string& app, const planner::Plan& plan) = 0;
};

// Plans repeat what they ask until it shows. This lets it through every so often.
class ResendLimiter {
 public:
  static constexpr Millis kPeriod = 2s;

  void forget_old(Time now) {
    std::erase_if(said_at_, [&](const auto& entry) { return entry.second + kPeriod <= now; });
  }
  bool is_due(std::string what, Time now) { return said_at_.try_emplace(std::move(what), now).second; }
  Time next() const {
    Time soonest = kNever;
    for (const auto& [what, at] : said_at_) soonest = std::min(soonest, at + kPeriod);
    return soonest;
  }

 private:
  std::map<std::string, Time> said_at_;
};

}  // namespace fleet::deployments
