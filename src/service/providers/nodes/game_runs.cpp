#include "service/providers/nodes/game_runs.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::nodes {

namespace {

constexpr auto kRun = "run";
constexpr auto kBackup = "run_backup";

Json read_event(const Json& event) {
  const RawJson* raw = event.as<RawJson>();
  const auto parsed = Json::parse_envelope(raw != nullptr ? std::string_view(raw->text) : "null");
  return parsed ? *parsed : Json();
}

}  // namespace

GameRuns::GameRuns(service::Context& context, DeploymentCache& cache) : context_(context), cache_(cache) {
  context.store.watch(kRun, [this](const Key& key, bool /*by_us*/) { list(key); });
}

void GameRuns::list(const Key& key) {
  Listing& listing = listings_[key.app];
  if (const auto before = listing.listed.extract(key.id)) {
    const auto& [at, match] = before.mapped();
    listing.all.erase({at, key.id});
    listing.by_match[match].erase({at, key.id});
    if (listing.by_match[match].empty()) listing.by_match.erase(match);
  }
  const Json record = context_.store.get(key);
  if (record.is_null()) return;
  const auto& [at, match] =
      listing.listed[key.id] = {Time(Millis(record["createdAt"].integer())), record["matchId"].text()};
  listing.all.emplace(at, key.id);
  if (!match.empty()) listing.by_match[match].emplace(at, key.id);
}

Json GameRuns::blank(const wire::NodeId& node) const {
  Json record{{"nodeId", node}, {"createdAt", context_.now()}, {"events", 0}};
  for (const char* key : {"matchId", "slotId", "address", "port", "tvPort", "phase", "score", "backupRound", "exit"}) {
    record.add(key, nullptr);
  }
  return record;
}

void GameRuns::create(const std::string& app, const wire::NodeId& node, const wire::StartRequest& start_request,
                      const Done& done) {
  const Key key{kRun, app, start_request.id.str()};
  const Error used{"that launchId has been used", "allocation_reused"};
  if (context_.store.has(key) || cache_[app].find(start_request.id) != nullptr) return done(used);
  if (const Result<> room = context_.store.room_for(app, store::Share::grants); !room) return done(room);
  Transaction write;
  write.expect(key, context_.store.revision(key))
      .put(key, blank(node).set("matchId", Json::or_null(start_request.launch->match_id)), kKept);
  context_.store.commit(std::move(write), [done, used](Outcome outcome) {
    done(outcome == Outcome::committed  ? Result<>()
         : outcome == Outcome::conflict ? used
                                        : service::store_unavailable());
  });
}

void GameRuns::forget(const std::string& app, const wire::LaunchId& id) {
  const Key key{kRun, app, id.str()};
  if (!context_.store.get(key)["slotId"].is_null()) return;
  context_.store.commit(Transaction().expect(key, context_.store.revision(key)).erase(key), nullptr);
}

void GameRuns::add_write(const std::string& app, const wire::NodeId& node, const wire::LaunchId& id, const Json& fields,
                         Transaction& writes) const {
  const Key key{kRun, app, id.str()};
  Json record = context_.store.get(key);
  if (record.is_null() && !fields["slotId"].is_null() && context_.store.room_for(app, store::Share::grants)) {
    record = blank(node);
  }
  if (record["nodeId"] != node) return;
  add_backup(key, fields["backup"], record, writes);
  writes.expect(key, context_.store.revision(key)).put(key, record.merge(fields.without("backup")), kKept);
}

void GameRuns::add_backup(const Key& key, const Json& backup, Json& record, Transaction& writes) const {
  if (backup.as<RawJson>() == nullptr) return;
  const Key beside{kBackup, key.app, key.id};
  if (const Result<> room = context_.store.room_for(key.app, store::Share::extras);
      !room && !context_.store.has(beside)) {
    return context_.note(
        {Level::warn, cat("not keeping a backup of ", key.app, "/", key.id, ": ", room.error().message)});
  }
  writes.put(beside, backup, kBackupKept);
  record.set("backupRound", read_event(backup)["round"].integer());
}

Json GameRuns::fields_of(const wire::LaunchExit& exit) {
  return {{"exit",
           {{"reason", name_of(exit.reason, wire::kLaunchEnds)},
            {"exitCode", exit.code},
            {"detail", Json::or_null(exit.detail)},
            {"at", exit.at}}}};
}

void GameRuns::take_events(const std::string& app, const wire::EventPost& post, const Done& done) {
  const Key key{kRun, app, post.launch.str()};
  Json record = context_.store.get(key);
  const int64_t known = record["events"].integer();
  const int64_t end = post.first + std::ssize(post.events);
  if (record.is_null() || end <= known) return done({});

  const auto fresh = post.events.rend() - std::max<int64_t>(known - post.first, 0);
  const auto backup = std::find_if(post.events.rbegin(), fresh,
                                   [](const Json& event) { return read_event(event)["type"] == "round_backup"; });
  Transaction writes;
  if (backup != fresh) add_backup(key, *backup, record, writes);
  writes.expect(key, context_.store.revision(key)).put(key, record.set("events", end), kKept);
  context_.store.commit(std::move(writes), [this, app, post, done](Outcome outcome) {
    if (outcome == Outcome::conflict) return take_events(app, post, done);
    done(outcome == Outcome::committed ? Result<>() : service::store_unavailable());
  });
}

// Newest first.
std::vector<std::string> GameRuns::launches_named(const std::string& app, const std::string& id) const {
  const auto listing = listings_.find(app);
  if (listing == listings_.end()) return {};
  if (listing->second.listed.contains(id)) return {id};
  std::vector<std::string> ids;
  if (const auto match = listing->second.by_match.find(id); match != listing->second.by_match.end()) {
    for (const auto& [at, launch] : match->second) ids.push_back(launch);
  }
  return ids;
}

std::string_view GameRuns::state_of(const std::string& app, const std::string& id, const Json& record) const {
  if (!record["exit"].is_null()) return "ended";
  const planner::Node* node = cache_[app].find_node(wire::NodeId(record["nodeId"].text()));
  if (node == nullptr || !node->connected()) return "unknown";
  for (const wire::SlotStatus& slot : node->strays) {
    if (slot.launch.str() == id) return name_of(slot.state, wire::kSlotStates);
  }
  const bool may_come =
      record["slotId"].is_null() && context_.now() < Time(Millis(record["createdAt"].integer())) + kStartTimeout;
  return may_come ? "starting" : "lost";
}

Json GameRuns::find(const std::string& app, const std::string& id) const {
  const std::vector<std::string> ids = launches_named(app, id);
  if (ids.empty()) return {};
  Json record = context_.store.get({kRun, app, ids.front()});
  if (!context_.store.has({kBackup, app, ids.front()})) record.set("backupRound", nullptr);
  return Json{{"launchId", ids.front()}, {"state", state_of(app, ids.front(), record)}}.merge(record);
}

// A match that has been restored has no backup on its new server until a round begins there.
Json GameRuns::backup_of(const std::string& app, const std::string& id) const {
  for (const std::string& launch : launches_named(app, id)) {
    if (const Key key{kBackup, app, launch}; context_.store.has(key)) {
      return {{"launchId", launch}, {"backup", context_.store.get(key, {""})}};
    }
  }
  return {};
}

Json GameRuns::newest(const std::string& app) const {
  Json::Array all;
  if (const auto listing = listings_.find(app); listing != listings_.end()) {
    const Newest& entries = listing->second.all;
    for (auto one = entries.begin(); one != entries.end() && all.size() < kMaxListed; ++one) {
      all.push_back(find(app, one->second));
    }
  }
  return all;
}

}  // namespace fleet::nodes
