#pragma once

#include "service/deployments/deployment_cache.h"
#include "service/planner/adoption.h"
#include "service/planner/plan.h"

namespace fleet::deployments {

// Somebody's wish for a game's output, or its agent's.
struct LogReading {
  bool is_agents = false;
  bool follows = false;
  std::function<void(std::string lines)> take;      // NDJSON, as an agent's. The first call may have none.
  std::function<void(const std::string& why)> end;  // The words count only if nothing was taken.
};

// Where servers run. It reports its places and what it sees of each server to the DeploymentCache, chooses no server to
// start or to stop, and is asked only for what is committed.
class Provider {
 public:
  Provider() = default;
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  virtual ~Provider() = default;

  // Finds the mistakes that a file can have only with this provider.
  virtual void check_file(const Field& top, const planner::DeploymentFile& file) const = 0;
  // Builds all that start() would send, and sends nothing.
  virtual Result<> check(const std::string& app, const wire::StartRequest& start_request) const = 0;
  // Mistakes that may be none, since a place can come later.
  virtual std::vector<std::string> warnings(const std::string& app, const planner::DeploymentFile& file) const = 0;

  // What the provider adds to the end of a launch's token, on a way that fewer can read than the start itself.
  virtual std::string token_key(const std::string& /*app*/) const { return ""; }
  // Asked once. If nothing comes of it, a later plan withdraws the launch.
  virtual void start(const std::string& app, const planner::Launch& launch,
                     const wire::StartRequest& start_request) = 0;
  // For the players of a launch whose agent dials: empty if that knows best, or why it may not join now.
  virtual Result<std::string> address_of(const std::string& /*app*/, const planner::Replica& /*replica*/) const {
    return std::string();
  }
  // For output that no connected agent can give, and otherwise null. It reads for as long as the answer is kept.
  virtual std::shared_ptr<void> read_log(const planner::Replica& /*replica*/, const LogReading& /*reading*/) {
    return nullptr;
  }
  // What it runs, within reach, that no launch in its place accounts for.
  virtual std::vector<planner::Stray> strays(const std::string& app) const = 0;
  // One of those, without going through them all.
  virtual std::optional<planner::Stray> stray_of_another_store(const std::string& /*app*/,
                                                               const ServerId& /*id*/) const {
    return std::nullopt;
  }
  // Adds what the plan has for this provider alone to its transaction. The answer is run once that is committed.
  virtual Task add_writes(const std::string& /*app*/, const planner::Plan& /*plan*/, Transaction& /*writes*/) {
    return [] {};
  }
  // Clears away what the plan has withdrawn and what no launch accounts for, in place of what the last plan asked.
  // Answers when it wants the next.
  virtual Time follow(const std::string& app, const planner::Plan& plan, planner::PlanClock clock) = 0;
  // Another instance leads the app, so what the last plan asked is to be dropped.
  virtual void stand_down(const std::string& /*app*/) {}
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
