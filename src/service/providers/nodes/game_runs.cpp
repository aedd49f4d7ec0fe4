#include "service/providers/nodes/game_runs.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::nodes {

namespace {

using schema::kGameRunBackups;
using schema::kGameRuns;

Json read_event(const Json& event) {
  const RawJson* raw = event.as<RawJson>();
  const auto parsed = Json::parse_envelope(raw != nullptr ? std::string_view(raw->text) : "null");
  return parsed ? *parsed : Json();
}

}  // namespace

GameRuns::GameRuns(service::Context& context, DeploymentCache& cache) : context_(context), cache_(cache) {
  kGameRuns.watch(context.store, [this](const Key& key) { list(key); });
}

void GameRuns::list(const Key& key) {
  Listing& listing = listings_[key.app];
  if (const auto before = listing.listed.extract(key.id)) {
    const auto& [at, match] = before.mapped();
    listing.all.erase({at, key.id});
    listing.by_match[match].erase({at, key.id});
    if (listing.by_match[match].empty()) listing.by_match.erase(match);
  }
  const auto run = get(key);
  if (!run) return;
  listing.listed[key.id] = {run->created_at, run->match_id};
  listing.all.emplace(run->created_at, key.id);
  if (!run->match_id.empty()) listing.by_match[run->match_id].emplace(run->created_at, key.id);
}

void GameRuns::create(const std::string& app, const wire::NodeId& node, const wire::StartRequest& start_request,
                      const Done& done) {
  const Key key = kGameRuns.key(app, start_request.id.str());
  const GameRun run{.node = node, .created_at = context_.now(), .match_id = start_request.launch->match_id};
  const auto add = [this, key, run](Transaction& writes) -> Result<> {
    if (context_.store.has(key) || cache_[key.app].find(wire::LaunchId(key.id)) != nullptr) {
      return Error{"that launchId has been used", "allocation_reused"};
    }
    kGameRuns.put(writes, key, run);
    return context_.store.room_for(key.app, store::Share::grants);
  };
  store::update(context_.store, key, add, done);
}

void GameRuns::forget(const std::string& app, const wire::LaunchId& id) {
  const Key key = kGameRuns.key(app, id.str());
  if (const auto run = get(key); run && !run->slot.empty()) return;
  Transaction writes;
  context_.store.commit(if_unchanged(context_.store, key, writes).erase(key), nullptr);
}

void GameRuns::add_write(const std::string& app, const wire::NodeId& node, const wire::LaunchId& id, const Json& fields,
                         Transaction& writes) const {
  const Key key = kGameRuns.key(app, id.str());
  auto run = get(key);
  if (!run && !fields["slotId"].is_null() && context_.store.room_for(app, store::Share::grants)) {
    run = {.node = node, .created_at = context_.now()};
  }
  if (!run || run->node != node) return;
  add_backup(key, fields["backup"], *run, writes);
  kGameRuns.put(if_unchanged(context_.store, key, writes), key, decode<GameRun>(encode(*run).merge(fields)));
}

void GameRuns::add_backup(const Key& key, const Json& backup, GameRun& run, Transaction& writes) const {
  if (backup.as<RawJson>() == nullptr) return;
  const Key beside = kGameRunBackups.key(key.app, key.id);
  if (const Result<> room = context_.store.room_for(key.app, store::Share::extras);
      !room && !context_.store.has(beside)) {
    return context_.note(
        {Level::warn, cat("not keeping a backup of ", key.app, "/", key.id, ": ", room.error().message)});
  }
  kGameRunBackups.put(writes, beside, backup);
  run.backup_round = read_event(backup)["round"].integer();
}

Json GameRuns::fields_of(const wire::LaunchExit& exit) {
  const GameRunExit ended{.reason = std::string(name_of(exit.reason, wire::kLaunchEnds)),
                          .code = exit.code,
                          .detail = exit.detail,
                          .at = exit.at};
  return {{"exit", encode(ended)}};
}

void GameRuns::take_events(const std::string& app, const std::string& only_node, const wire::EventPost& post,
                           const Done& done) {
  const Key key = kGameRuns.key(app, post.launch.str());
  const auto count = [this, key, only_node, post](Transaction& writes) -> Result<> {
    auto run = get(key);
    const int64_t end = post.first + std::ssize(post.events);
    if (!run || end <= run->events || (!only_node.empty() && only_node != run->node.str())) return {};
    const auto fresh = post.events.rend() - std::max<int64_t>(run->events - post.first, 0);
    const auto backup = std::find_if(post.events.rbegin(), fresh,
                                     [](const Json& event) { return read_event(event)["type"] == "round_backup"; });
    if (backup != fresh) add_backup(key, *backup, *run, writes);
    run->events = end;
    kGameRuns.put(writes, key, *run);
    return {};
  };
  store::update(context_.store, key, count, done);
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

std::string_view GameRuns::state_of(const std::string& app, const std::string& id, const GameRun& run) const {
  if (run.exit) return "ended";
  const planner::Node* node = cache_[app].find_node(run.node);
  if (node == nullptr || !node->connected()) return "unknown";
  for (const wire::SlotStatus& slot : node->strays) {
    if (slot.launch.str() == id) return name_of(slot.state, wire::kSlotStates);
  }
  const bool may_come = run.slot.empty() && context_.now() < run.created_at + kStartTimeout;
  return may_come ? "starting" : "lost";
}

std::optional<GameRunAnswer> GameRuns::find(const std::string& app, const std::string& id) const {
  const std::vector<std::string> ids = launches_named(app, id);
  if (ids.empty()) return std::nullopt;
  const std::string& launch = ids.front();
  GameRun run = get(kGameRuns.key(app, launch)).value_or(GameRun());
  if (!context_.store.has(kGameRunBackups.key(app, launch))) run.backup_round.reset();
  return GameRunAnswer{.id = launch, .state = state_of(app, launch, run), .run = run};
}

// A match that has been restored has no backup on its new server until a round begins there.
std::optional<GameRunBackup> GameRuns::backup_of(const std::string& app, const std::string& id) const {
  for (const std::string& launch : launches_named(app, id)) {
    if (const auto backup = kGameRunBackups.get(context_.store, kGameRunBackups.key(app, launch))) {
      return GameRunBackup{launch, {*backup}};
    }
  }
  return std::nullopt;
}

std::vector<GameRunAnswer> GameRuns::newest(const std::string& app) const {
  std::vector<GameRunAnswer> all;
  if (!listings_.contains(app)) return all;
  for (const auto& [at, id] : listings_.at(app).all) {
    if (all.size() == kMaxListed) break;
    all.push_back(find(app, id).value());
  }
  return all;
}

}  // namespace fleet::nodes
