// The game's calls that mean one thing under the contract and another under Agones's rules.

#include "session/refusals.h"
#include "session/server.h"
#include "wire/labels.h"

namespace fleet::session {

namespace {

constexpr std::string_view kSdkPrefix = "agones.dev/sdk-";

bool fits_a_key(const std::string& key) { return !key.empty() && count_characters(key) <= wire::kMaxMetaKeyLength; }
Error bad_key_length() { return {cat("a key must have 1 to ", wire::kMaxMetaKeyLength, " characters")}; }
Error bad_key(const std::string& key) { return {cat("the key \"", key, "\" ", wire::kLabelRule)}; }

}  // namespace

void Server::reserve_self(int64_t seconds) {
  constexpr int64_t kAsGoodAsForever = INT32_MAX;
  if (!config_.is_agones()) {
    return hint("Reserve() does nothing in this profile: call Allocate(), or set integration.profile to agones");
  }
  if (is_ending()) return;
  process_.said_ready = true;
  ledger_.reserve_until(seconds > 0 && seconds < kAsGoodAsForever ? now_ + Seconds(seconds) : kNever);
}

Result<> Server::set_label(const std::string& key, const std::string& value) {
  if (!config_.is_agones()) return fits_a_key(key) ? metadata_.set_label(key, value) : bad_key_length();
  if (!wire::is_label_name(key)) return bad_key(key);
  if (!wire::is_label_value(value)) return Error{cat("the value of the label ", key, " ", wire::kLabelRule)};
  return metadata_.overwrite({{cat(kSdkPrefix, key), value}}, {});
}

// For a stock SDK, which has no call for a result. It is the newest session's, as JSON if it is that.
bool Server::take_as_result(const std::string& annotation) {
  if (!has_session()) return false;
  const auto parsed = Json::parse(annotation, Json::kMaxDepth, {""});
  const Result<> kept = set_result(ledger_.sessions().back().id, {(parsed ? *parsed : Json(annotation)).dump()});
  if (!kept) hint("the annotation result is over 16 KB, so it is not kept as the match's result");
  return static_cast<bool>(kept);
}

Result<> Server::set_annotation(const std::string& key, const std::string& value) {
  const bool is_result = key == "result" && take_as_result(value);
  if (!config_.is_agones()) {
    // A result may be larger than the contract lets annotations be.
    const Result<> set = fits_a_key(key) ? metadata_.set_annotation(key, value) : bad_key_length();
    return is_result ? Result<>() : set;
  }
  if (!wire::is_label_name(key)) return bad_key(key);
  return metadata_.overwrite({}, {{cat(kSdkPrefix, key), value}});
}

Result<Counter> Server::counter(std::string_view name) const {
  if (const auto found = ledger_.counters().find(name)) return *found;
  return config_.is_agones() ? refused("counter not found: ", name)
                             : Error{cat("counter ", name, " not found"), "not_found"};
}

Result<> Server::patch_counter(const std::string& name, const CounterPatch& patch) {
  Counters& counters = ledger_.counters();
  Result<> patched = config_.is_agones() ? counters.update(name, patch) : counters.patch(name, patch);
  if (counters.is_counted_by_game(config::kPlayers)) has_counted_players_ = true;
  return patched;
}

Result<wire::List> Server::list(std::string_view name) {
  if (const wire::List* found = ledger_.lists().find(name)) return *found;
  hint("the game asked for a list that is not declared, and so is \"not found\": add it to the config's lists");
  return Error{config_.is_agones() ? cat("list not found: ", name) : cat("list ", name, " not found"), "not_found"};
}

Result<wire::List> Server::change_list(const std::string& name, const std::function<Result<>(Lists&)>& change) {
  Result<wire::List> before = list(name);
  if (!before) return before;
  if (const Result<> changed = change(ledger_.lists()); !changed) return changed.error();
  Result<wire::List> after = list(name);
  if (name == config::kPlayers && after->values != before->values) process_.names_players = has_counted_players_ = true;
  return after;
}

bool Server::tracks_players() {
  if (config_.is_agones()) return true;
  hint("player tracking does nothing in this profile: write the players counter, or set integration.profile to agones");
  return false;
}

TrackedPlayers Server::shown_players() const {
  const TrackedPlayers& tracked = ledger_.tracked();
  return {tracked.ids, tracked.capacity.value_or(ledger_.counters().chosen_capacity(config::kPlayers).value_or(0))};
}

TrackedPlayers Server::tracked_players() { return tracks_players() ? shown_players() : TrackedPlayers{.capacity = 0}; }

Result<bool> Server::connect_player(const std::string& id) {
  if (!tracks_players()) return true;
  Result<bool> connected = ledger_.tracked().connect(id, *shown_players().capacity);
  if (connected) process_.names_players = has_counted_players_ = true;
  return connected;
}

bool Server::disconnect_player(const std::string& id) { return !tracks_players() || ledger_.tracked().disconnect(id); }

Result<> Server::set_player_capacity(int64_t capacity) {
  if (!tracks_players()) return {};
  if (capacity < 0) return refused("out of range. A capacity cannot be ", capacity);
  ledger_.tracked().capacity = capacity;
  return {};
}

// Until it has named somebody, an empty list may only mean that the game does not keep one.
Result<> Server::set_players(wire::Values ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  if (std::ssize(ids) > wire::kMaxSessionSize) {
    return refused("a game may name at most ", wire::kMaxSessionSize, " players");
  }
  if (!ids.empty()) process_.names_players = has_counted_players_ = true;
  if (ids != *ledger_.tracked().ids) ledger_.tracked().ids = std::make_shared<wire::Values>(std::move(ids));
  return {};
}

Result<> Server::accept_player(const std::string& player_session) {
  const Result<> accepted = ledger_.accept_player(player_session);
  return accepted ? set_players(ledger_.admissions().present_players()) : accepted;
}

Result<> Server::remove_player(const std::string& player_session) {
  const Result<> removed = ledger_.remove_player(player_session, now_);
  return removed ? set_players(ledger_.admissions().present_players()) : removed;
}

}  // namespace fleet::session
