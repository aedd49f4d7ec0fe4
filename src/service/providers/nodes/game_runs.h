#pragma once

#include "service/deployments/deployment_cache.h"

namespace fleet::nodes {

using deployments::DeploymentCache;
using store::Key;
using store::Outcome;
using store::Transaction;

struct GameRun {
  wire::NodeId node;
  Time created_at;
  int64_t events = 0;  // How many its plugin has posted.
  std::string match_id;
  std::string slot;  // Empty until its node has shown it.
  std::string address;
  std::optional<int64_t> port;
  std::optional<int64_t> tv_port;
  std::string phase;
  Json score;
  std::optional<int64_t> backup_round;
  Json exit;

  static void fields(auto& self, auto& field) {
    field("nodeId", self.node)("createdAt", self.created_at)("events", self.events).or_null("matchId", self.match_id);
    field.or_null("slotId", self.slot).or_null("address", self.address)("port", self.port)("tvPort", self.tv_port);
    field.or_null("phase", self.phase)("score", self.score)("backupRound", self.backup_round)("exit", self.exit);
  }
};

// What is known of launches of nodes' own games, which belong to no deployment: where each runs, how its match stands,
// and how it ended. No plan ever starts or stops one.
class GameRuns {
 public:
  static constexpr Millis kStartTimeout = 65s;
  static constexpr size_t kMaxListed = 500;

  using Done = std::function<void(const Result<>&)>;

  GameRuns(service::Context& context, DeploymentCache& cache);

  // Before the node is asked, so that whatever comes of that can be found.
  void create(const std::string& app, const wire::NodeId& node, const wire::StartRequest& start_request,
              const Done& done);
  void forget(const std::string& app, const wire::LaunchId& id);

  // Lays a node's fields over the record, which is made only if they name a slot. A `backup` is kept beside it.
  void add_write(const std::string& app, const wire::NodeId& node, const wire::LaunchId& id, const Json& fields,
                 Transaction& writes) const;
  static Json fields_of(const wire::LaunchExit& exit);
  void take_events(const std::string& app, const wire::EventPost& post, const Done& done);

  // A match's id stands for its newest launch. Null, if there is none.
  Json find(const std::string& app, const std::string& id) const;
  Json backup_of(const std::string& app, const std::string& id) const;
  Json newest(const std::string& app) const;

 private:
  using Entry = std::pair<Time, std::string>;  // When it was made, and its id.
  using Newest = std::set<Entry, std::greater<>>;

  struct Listing {
    std::map<std::string, std::pair<Time, std::string>> listed;  // By id: when it was made, and its match.
    Newest all;
    std::map<std::string, Newest> by_match;
  };

  void list(const Key& key);
  std::optional<GameRun> get(const Key& key) const { return schema::kGameRuns.get(context_.store, key); }
  void add_backup(const Key& key, const Json& backup, GameRun& run, Transaction& writes) const;
  std::vector<std::string> launches_named(const std::string& app, const std::string& id) const;
  std::string_view state_of(const std::string& app, const std::string& id, const GameRun& run) const;

  service::Context& context_;
  DeploymentCache& cache_;
  std::map<std::string, Listing> listings_;  // By app.
};

}  // namespace fleet::nodes
