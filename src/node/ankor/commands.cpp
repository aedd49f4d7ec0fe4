#include "node/ankor/commands.h"

#include "base/text.h"
#include "config/config_file.h"
#include "wire/sdk_ports.h"

namespace fleet::node::ankor {

namespace {

std::vector<std::string> read_words(const Field& field) {
  std::vector<std::string> words;
  for (const Field& word : field.items(256)) {
    words.push_back(word.text(words.empty() ? 1 : 0, 8192));
    if (words.back().find('\0') != std::string::npos) word.fail("must not hold a NUL character");
  }
  return words;
}

void read_launch(const Field& field, Commands& commands) {
  field.allow_only({"command", "config", "plugin", "pluginPort", "env", "secrets", "wrapper"});
  commands.wrapper = read_words(field["wrapper"]);
  if (field.json().without("wrapper").members().empty()) return;
  commands.has_plugin = field["plugin"].boolean_or(false);
  commands.plugin_port = static_cast<uint16_t>(field["pluginPort"].integer_or(kPluginPort, 1, UINT16_MAX));
  wire::ServerTemplate& server_template = commands.launch.emplace(wire::ServerTemplate{.ports = {"game", "tv"}});
  wire::read_process(field, server_template);

  if (field["config"]["recycle"]) field["config"]["recycle"].fail("does not apply, since a launch runs once");
  const config::Placeholders any{"id", {{"game", 1}, {"tv", 2}}, 0};
  if (const auto config = config::read_config(server_template.config.dump(), any); !config) {
    field["config"].fail("is not an agent's config: " + config.error().message);
  }
  wire::refuse_sdk_ports(field["config"]);
  for (const std::string& word : server_template.command) {
    if (const auto filled = config::Placeholders{"id", any.ports, 1}.fill(word); !filled) {
      field["command"].fail("may name only the ports {port} and {port.tv}");
    }
  }
}

Commands::Tool read_tool(const Field& section, std::string_view key, bool is_required) {
  Commands::Tool tool{read_words(section[key])};
  if (section && is_required && tool.command.empty()) {
    section[key].fail(R"(is required, as in ["./program", "argument"])");
  }
  tool.allowed = section["allow"].texts(64, 255);
  return tool;
}

}  // namespace

Commands read_commands(const Field& top) {
  Commands commands;
  read_launch(top["launch"], commands);
  const Field install = top["install"];
  const Field image = top["image"];
  const Field self = top["selfUpdate"];
  install.allow_only({"command", "versionCommand", "latestVersionCommand"});
  image.allow_only({"pullCommand", "name", "allow"});
  self.allow_only({"command", "allow"});
  commands.image = image["name"].text_or(commands.image, 1, 255);
  if (!wire::is_image_name(commands.image)) image["name"].fail("must be an image's reference");
  Commands::Tool pull = read_tool(image, "pullCommand", false);
  if (image["name"] && !image["allow"]) pull.allowed.emplace_back(repository_of(commands.image));
  commands.tools = {read_tool(install, "command", true), read_tool(install, "versionCommand", true),
                    read_tool(install, "latestVersionCommand", false), pull, read_tool(self, "command", true)};
  return commands;
}

std::string_view repository_of(std::string_view image) {
  const size_t last_slash = image.rfind('/');
  // A colon before the last slash begins a registry's port, and not a tag.
  return image.substr(0, image.find_first_of(":@", last_slash == std::string_view::npos ? 0 : last_slash));
}

std::string fill_in(std::string text, std::string_view placeholder, const std::string& value) {
  for (size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos;) {
    const bool is_shell_variable = at > 0 && text[at - 1] == '$';
    if (!is_shell_variable) text.replace(at, placeholder.size(), value);
    at += is_shell_variable ? placeholder.size() : value.size();
  }
  return text;
}

wire::ByName<std::string> game_variables(const SlotOccupant& occupant, const wire::GameLaunch& launch,
                                         uint16_t listener_port) {
  wire::ByName<std::string> all = {{"ANKOR_ALLOCATION_ID", occupant.id.str()},
                                   {"SRCDS_TOKEN", occupant.run->token},
                                   {"CS2_PORT", cat(occupant.ports.front())},
                                   {"CS2_TV_PORT", cat(occupant.ports.back())},
                                   {"CS2_TV_ENABLE", launch.has_tv ? "1" : "0"},
                                   {"CS2_PASSWORD", launch.password},
                                   {"CS2_MAXPLAYERS", cat(launch.max_players)},
                                   {"CS2_GAME_TYPE", cat(launch.mode.type)},
                                   {"CS2_GAME_MODE", cat(launch.mode.mode)},
                                   {"CS2_STARTMAP", launch.map_name.empty() ? "de_dust2" : launch.map_name},
                                   {"CS2_WORKSHOP_MAP", launch.workshop_id},
                                   {"CS2_AUTHKEY", launch.steam_web_api_key},
                                   {"CS2_EXTRA_ARGS", ""}};
  if (occupant.run->has_plugin) {
    all["ANKOR_WS_URL"] =
        cat("ws://127.0.0.1:", listener_port, kPluginPath, "?slot_id=", occupant.slot, "&key=", occupant.run->key);
  }
  return all;
}

}  // namespace fleet::node::ankor
