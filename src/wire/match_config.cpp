#include "wire/match_config.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace fleet::wire {

namespace {

constexpr size_t kMaxPlayers = 64;
constexpr size_t kMaxSpectators = 2;
constexpr size_t kMaxBackupLength = 524'288;

constexpr std::array<std::string_view, 3> kMatchModes = {"casual", "competitive", "wingman"};
constexpr std::array<std::string_view, 3> kSidesModes = {"knife", "team1_ct", "team1_t"};
constexpr std::array<std::string_view, 3> kReadyModes = {"auto", "manual", "external"};
constexpr std::array<std::string_view, 2> kSides = {"t", "ct"};

void add_players(const Field& list, size_t most, std::set<std::string>& seen) {
  for (const Field& player : list.items(most)) {
    if (!is_digits(player.json().text(), 17, 17)) player.fail("must be a Steam id, as a string of 17 digits");
    if (!seen.insert(player.json().text()).second) player.fail("is in the roster twice");
  }
}

// Gives how many places it needs.
int64_t check_roster(const Field& roster) {
  if (!roster) roster.fail("is required");
  std::set<std::string> seen;
  for (const char* key : {"team1", "team2"}) {
    const Field team = roster[key];
    const std::string name = team["name"].text(1, 30);
    if (trim(name).empty() || name.find('\0') != std::string::npos) {
      team["name"].fail("must not be blank, or hold a NUL");
    }
    add_players(team["players"], kMaxPlayers, seen);
    if (team["players"].json().items().empty()) team["players"].fail("must have a player, who is its captain");
  }
  add_players(roster["spectators"], kMaxSpectators, seen);
  return std::ssize(seen);
}

Json read_rules(const Field& rules) {
  rules["max_rounds"].optional_integer(1, 240);
  rules["overtime_max_rounds"].optional_integer(1, 60);
  for (const char* key : {"overtime", "friendly_fire"}) rules[key].boolean_or(true);
  return with_defaults(rules,
                       {{"max_rounds", 24}, {"overtime", true}, {"overtime_max_rounds", 6}, {"friendly_fire", true}});
}

void check_restore(const Field& restore) {
  restore["team1_side"].choice<size_t>(kSides);
  read_rules(restore["rules"]);
  // The rules say how the map was played, so a default could only be a guess.
  for (const char* key : {"max_rounds", "overtime", "overtime_max_rounds", "friendly_fire"}) {
    if (!restore["rules"][key]) restore["rules"][key].fail("is required");
  }
  if (has_control_character(restore["file"].text(1, kMaxBackupLength), "\t\n\r")) {
    restore["file"].fail("must hold no control character but tabs and line breaks");
  }
}

void check_warmup(const Field& match) {
  match["sides"].choice<size_t>(kSidesModes);
  match["knife_decision_seconds"].optional_integer(5, 300);
  const Field mode = match["ready_mode"];
  const Field timeout = match["ready_timeout_seconds"];
  if (mode) mode.choice<size_t>(kReadyModes);
  timeout.optional_integer(1, 1800);
  if (timeout && mode.json() == "external") timeout.fail("cannot go with the ready_mode external");
  for (const char* key : {"spectators_ready_up", "allow_force_ready"}) match[key].boolean_or(false);
}

}  // namespace

Json read_match_config(const Field& launch) {
  const Field match = launch["match"];
  if (const int64_t places = check_roster(match["roster"]); places > whole_number(launch["max_players"].json())) {
    launch["max_players"].fail(cat("must have room for the ", places, " of the match's roster"));
  }
  if (const Field mode = launch["game_mode"]; mode && std::ranges::count(kMatchModes, mode.json().text()) == 0) {
    mode.fail("must be casual, competitive or wingman for a match");
  }
  check_warmup(match);
  match["record_demo"].boolean();
  match["send_statistics"].boolean_or(false);
  if (match["restore"]) check_restore(match["restore"]);

  Json filled = with_defaults(match, {{"match_id", nullptr},
                                      {"send_statistics", false},
                                      {"knife_decision_seconds", 60},
                                      {"ready_mode", "auto"},
                                      {"spectators_ready_up", false},
                                      {"allow_force_ready", false},
                                      {"ready_timeout_seconds", nullptr},
                                      {"restore", nullptr}});
  filled.set("roster", with_defaults(match["roster"], {{"spectators", Json::array()}}));
  filled.set("rules", read_rules(match["rules"]));
  return filled;
}

Json with_defaults(const Field& object, const Json& defaults) {
  Json filled = object.json().members();
  for (const auto& [key, value] : defaults.members()) {
    if (!object[key]) filled.set(key, value);
  }
  return filled;
}

bool has_control_character(std::string_view text, std::string_view allowed) {
  while (!text.empty()) {
    const char32_t character = take_character(text);
    const bool is_control = character < ' ' || (character >= 0x7F && character <= 0x9F);
    if (is_control && allowed.find(static_cast<char>(character)) == std::string_view::npos) return true;
  }
  return false;
}

}  // namespace fleet::wire
