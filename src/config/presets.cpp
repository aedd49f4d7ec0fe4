#include "config/presets.h"

#include <algorithm>

namespace fleet::config {
namespace {

struct Preset {
  std::string_view name;
  Protocol protocol = Protocol::source;
  SourceQuirks quirks;
  std::optional<int64_t> port;  // Without one, the console shares the game's port.
  std::string_view command;
  CountMode mode = CountMode::capture;
  std::string_view pattern;
  std::string_view answer_pattern;
  std::string_view other_lines;
  std::string_view save_command;  // For a game that does not save as it stops.
  std::string_view stop_command;
  ShutdownVia stop_via = ShutdownVia::console;
  // For a game that has only its log.
  std::string_view ready_pattern;
  std::string_view join_pattern;
  std::string_view leave_pattern;
};

using End = SourceQuirks::End;

// Patterns are anchored, so that a player's name or chat cannot pass for a count.
constexpr std::array kPresets = {
    Preset{.name = "source", .command = "status", .pattern = R"(^players +: (\d+) humans)", .stop_command = "quit"},
    Preset{.name = "minecraft",
           .port = 25575,
           .command = "list",
           // EssentialsX writes "17/3 out of maximum 40" when 3 are hidden; in 1.12's "3/20 players", 20 is the limit.
           .pattern = R"(^There are (\d+)(?:/(?P<more>\d+) out of)?)",
           .stop_command = "stop"},
    Preset{.name = "factorio",
           .quirks = {.end = End::quiet},
           .port = 27015,
           .command = "/players online count",
           .pattern = R"(^Online players \((\d+)\))",
           .stop_command = "/quit"},
    Preset{.name = "palworld",
           .quirks = {.end = End::quiet, .echoes_ids = false, .overstates_size = true},
           .port = 25575,
           .command = "ShowPlayers",
           .mode = CountMode::lines,
           .pattern = R"(^.*,[0-9A-Fa-f]+,[^,]*$)",
           .answer_pattern = "^name,playeruid,steamid",
           .other_lines = "^name,playeruid,steamid",
           .save_command = "Save",
           .stop_command = "DoExit"},
    Preset{.name = "ark",
           .quirks = {.end = End::quiet},
           .port = 27020,
           .command = "ListPlayers",
           .mode = CountMode::lines,
           .pattern = R"(^ *\d+\. .*, *\w+ *$)",
           .answer_pattern = R"(^ *(No Players Connected|\d+\. .*,))",
           .other_lines = "^ *No Players Connected",
           .save_command = "SaveWorld",
           .stop_command = "DoExit"},
    Preset{.name = "quake3",
           .protocol = Protocol::quake3,
           .command = "status",
           .mode = CountMode::lines,
           .pattern = R"(^ *\d+ +-?\d+ +(\d+|CNCT|CON|ZMBI|ZMB) )",
           .answer_pattern = "^map: ",
           .other_lines = R"(^([a-z/]+ *: |(num|cl) +score |[- ]+$))",
           .stop_command = "quit",
           .stop_via = ShutdownVia::standard_input},
    Preset{.name = "teeworlds",
           .protocol = Protocol::econ,
           .command = "status",
           .mode = CountMode::lines,
           .pattern = R"(^[\[\]0-9a-f: -]*(I server|\[[Ss]erver\]): id=\d+ addr=)",
           // The console carries the log too: lines of any system whose name does not begin as "server" does.
           .other_lines = R"(^[\[\]0-9a-f: -]*([A-Z] |\[)[A-RT-Za-rt-z][\w/-]*\]?: )",
           .stop_command = "shutdown"},
    Preset{.name = "minetest",
           .stop_via = ShutdownVia::standard_input,
           .ready_pattern = R"(^[\d :-]+ACTION\[Main\]: Server for gameid="[^"]*" listening on )",
           .join_pattern = R"(^[\d :-]+ACTION\[Server\]: ([\w-]+) \[[^\]]*\] joins game\. List of players: )",
           .leave_pattern = R"(^[\d :-]+ACTION\[Server\]: ([\w-]+) (?:leaves game|times out)\. List of players:)"},
};

}  // namespace

void apply_preset(const Field& name, Config& config) {
  std::array<std::string_view, kPresets.size()> names;
  std::ranges::transform(kPresets, names.begin(), &Preset::name);
  const Preset& preset = kPresets[name.choice<size_t>(names)];

  config.console.preset = preset.name;
  config.console.protocol = preset.protocol;
  config.console.quirks = preset.quirks;
  config.console.port = preset.port;
  config.integration.rcon.command = preset.command;
  config.integration.rcon.mode = preset.mode;
  config.integration.rcon.pattern = preset.pattern;
  config.integration.rcon.answer_pattern = preset.answer_pattern;
  config.integration.rcon.other_lines = preset.other_lines;
  if (!preset.save_command.empty()) config.stop.commands.emplace_back(preset.save_command);
  if (!preset.stop_command.empty()) config.stop.commands.emplace_back(preset.stop_command);
  config.stop.via = preset.stop_via;
  config.player_count.join_pattern = preset.join_pattern;
  config.player_count.leave_pattern = preset.leave_pattern;
  config.health.log_pattern = preset.ready_pattern;
  if (!preset.ready_pattern.empty()) config.health.check = Check::log;
}

bool has_no_console(std::string_view preset) {
  return std::ranges::any_of(kPresets, [&](const Preset& one) { return one.name == preset && one.command.empty(); });
}

}  // namespace fleet::config
