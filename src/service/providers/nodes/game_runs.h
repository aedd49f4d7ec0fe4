#pragma once

#include "service/answer.h"
#include "service/deployments/deployment_cache.h"

namespace fleet::nodes {

using deployments::DeploymentCache;
using store::Key;
using store::Outcome;
using store::Transaction;

struct GameScore {
  int64_t team1 = 0;
  int64_t team2 = 0;

  static void fields(auto& self, auto& field) { field("team1", self.team1)("team2", self.team2); }
};

struct GameRunExit {
  std::string reason;
  std::optional<int64_t> code;
  std::string detail;
  Time at;

  static void fields(auto& self, auto& field) {
    field("reason", self.reason)("exitCode", self.code).or_null("detail", self.detail)("at", self.at);
  }
};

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
  std::optional<GameScore> score;
  std::optional<int64_t> backup_round;
  std::optional<GameRunExit> exit;

  static void fields(auto& self, auto& field) {
    field("nodeId", self.node)("createdAt", self.created_at);
    field(about("events", "How many have been received"), self.events).or_null("matchId", self.match_id);
    field.or_null("slotId", self.slot).or_null("address", self.address)("port", self.port)("tvPort", self.tv_port);
    field.or_null("phase", self.phase)("score", self.score)("backupRound", self.backup_round)("exit", self.exit);
  }
};

struct GameRunAnswer {
  static constexpr std::string_view kSchemaName = "Launch";
  static constexpr std::string_view kAnswerName = "LaunchAnswer";
  static constexpr std::array<std::string_view, 6> kStates = {"starting", "running", "stopping",
                                                              "ended",    "lost",    "unknown"};
  static constexpr std::string_view kAboutState =
      "unknown while its node is away; lost if its node has it no more and reported no exit";

  std::string id;
  std::string_view state;
  GameRun run;

  static void fields(auto& self, auto& field) {
    field("launchId", self.id)(one_of("state", kStates, kAboutState), self.state);
    GameRun::fields(self.run, field);
  }
};

struct GameRunBackup {
  std::string launch;
  Passed<AnyObject> backup;

  static void fields(auto& self, auto& field) {
    field("launchId", self.launch)(about("backup", "The plugin's round_backup event, untouched"), self.backup);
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
  // With `only_node`, those of any other node's launch are dropped.
  void take_events(const std::string& app, const std::string& only_node, const wire::EventPost& post, const Done& done);

  // A match's id stands for its newest launch.
  std::optional<GameRunAnswer> find(const std::string& app, const std::string& id) const;
  std::optional<GameRunBackup> backup_of(const std::string& app, const std::string& id) const;
  std::vector<GameRunAnswer> newest(const std::string& app) const;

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
