#include "wire/game_launch.h"

#include <algorithm>

#include "base/text.h"
#include "wire/match_config.h"
#include "wire/node.h"

namespace fleet::wire {

namespace {

constexpr std::array<std::string_view, 8> kModeNames = {"casual",    "competitive", "wingman",    "rush",
                                                        "arms_race", "demolition",  "deathmatch", "custom"};
constexpr std::array<GameLaunch::Mode, kModeNames.size()> kModes = {
    {{0, 0}, {0, 1}, {0, 2}, {0, 6}, {1, 0}, {1, 1}, {1, 2}, {3, 0}}};

std::string read_console_line(const Field& field, size_t min_length, size_t max_length) {
  std::string line = field.text(min_length, max_length);
  if (std::ranges::any_of(line, [](unsigned char c) { return c < ' ' || c == 0x7F; })) {
    field.fail("must hold no control character");
  }
  return line;
}

std::string read_password(const Field& field) {
  std::string password = field.text_or("", 0, 128);
  if (std::ranges::any_of(password, [](char c) { return c <= ' ' || c > '~' || c == '"' || c == ';'; })) {
    field.fail("must be printable ASCII without spaces, \" or ;");
  }
  return password;
}

void read_map(const Field& field, GameLaunch& launch) {
  if (const Field id = field["workshop_id"]) {
    launch.workshop_id = id.json().text();
    if (!is_digits(launch.workshop_id, 1, 20)) id.fail("must be a string of 1 to 20 digits");
    if (field["match"]) id.fail("cannot go with a match, which plays a stock map");
  }
  const Field name = field["map_name"];
  launch.map_name = name.json().text();
  if (!name && launch.workshop_id.empty()) name.fail("is required without a workshop_id");
  if (name && (!is_word(launch.map_name, "_-", 1, 64) || is_digits(launch.map_name, 1, 64))) {
    name.fail("must be 1 to 64 characters from A-Z a-z 0-9 _ -, not all of them digits");
  }
}

void check_cfg_name(const Field& field) {
  const auto is_part = [](std::string_view part) { return is_word(part, "_-", 1, SIZE_MAX); };
  const std::string name = field.text(1, 128);
  if (!std::ranges::all_of(split(name, '/'), is_part)) field.fail("must be names of A-Z a-z 0-9 _ -, joined by /");
}

// So that the game and its plugin need know none of the protocol's defaults.
Json fill_in_defaults(const Field& launch) {
  Json filled = with_defaults(launch, {{"hostname", nullptr},
                                       {"steam_web_api_key", nullptr},
                                       {"game_password", nullptr},
                                       {"game_mode", "competitive"},
                                       {"workshop_id", nullptr},
                                       {"map_name", nullptr},
                                       {"gotv", nullptr},
                                       {"idle_shutdown_seconds", nullptr},
                                       {"exec", Json::array()},
                                       {"commands", Json::array()},
                                       {"match", nullptr}});
  filled.set("chat_tag", with_defaults(launch["chat_tag"], {{"text", "Ankor"}, {"color", "blue"}}));
  if (launch["gotv"]) filled.set("gotv", with_defaults(launch["gotv"], {{"password", nullptr}}));
  if (launch["match"]) filled.set("match", read_match_config(launch));
  return filled;
}

}  // namespace

GameLaunch read_game_launch(const Field& field) {
  if (!field) field.fail("is required");
  const Field tv = field["gotv"];
  const Field match = field["match"];
  GameLaunch launch{.password = read_password(field["game_password"]),
                    .steam_web_api_key = field["steam_web_api_key"].text_or("", 0, 64),
                    .match_id = match["match_id"] ? read_uuid(match["match_id"]) : "",
                    .mode = kModes[field["game_mode"] ? field["game_mode"].choice<size_t>(kModeNames) : 1],
                    .max_players = field["max_players"].integer(1, 64),
                    .has_tv = tv || match["record_demo"].json().is_true(),
                    .idle_limit = Seconds(field["idle_shutdown_seconds"].integer_or(0, 1, INT32_MAX))};
  read_map(field, launch);
  if (!is_word(launch.steam_web_api_key, "", 0, 64)) field["steam_web_api_key"].fail("must be letters and digits");
  if (field["hostname"]) read_console_line(field["hostname"], 0, 128);
  read_password(tv["password"]);
  if (tv) tv["delay_seconds"].integer(0, INT32_MAX);
  std::ranges::for_each(field["exec"].items(16), check_cfg_name);
  for (const Field& line : field["commands"].items(128)) launch.commands.push_back(read_console_line(line, 1, 256));
  launch.whole = fill_in_defaults(field);
  return launch;
}

}  // namespace fleet::wire
