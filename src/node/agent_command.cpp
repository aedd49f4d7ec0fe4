#include "node/agent_command.h"

#include <unistd.h>
#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "config/placeholders.h"
#include "io/fd.h"
#include "io/secret.h"

namespace fleet::node {

namespace {

std::string with_data(std::string text, const std::string& data) {
  constexpr std::string_view kName = "{data}";
  for (size_t at = 0; (at = text.find(kName, at)) != std::string::npos;) {
    const bool is_a_shells = at > 0 && text[at - 1] == '$';
    if (!is_a_shells) text.replace(at, kName.size(), data);
    at += is_a_shells ? kName.size() : data.size();
  }
  return text;
}

// A shared build gets no game.root, which keeps every recycle policy from wiping it.
Json config_for(const wire::Order& order, const std::string& slot, const std::string& build, const std::string& data) {
  Json config = order.recipe.config;
  if (!build.empty() && !order.recipe.build.shared) {
    config.at("game").set("root", slot + "/game").set("imageDir", build);
  }
  if (build.empty() && config["game"]["root"].is_null()) config.at("game").set("root", data);
  // For each deployment, since what one has left must not go to another's URL.
  config.at("artifacts").set("spoolDir", cat(slot, "/spool/", order.role.deployment));
  return config;
}

Result<std::vector<std::string>> environment_for(const Settings& settings, const Tenant& tenant,
                                                 const wire::Order& order, const std::string& data) {
  wire::ByName<std::string> own;
  config::Placeholders known{.id = order.role.server.str()};
  for (const uint16_t port : tenant.ports) known.ports.emplace_back(order.recipe.ports[known.ports.size()], port);
  for (const auto& [name, value] : order.recipe.env) {
    const auto filled = known.fill(with_data(value, data));
    if (!filled) return Error{cat("env.", name, " ", filled.error().message)};
    own[name] = *filled;
  }
  for (const std::string& name : order.recipe.secrets) {
    if (settings.secrets_dir.empty()) return Error{cat("the secret ", name, " needs a node with --secrets-dir")};
    const auto value = io::read_secret(name.c_str(), settings.secrets_dir + "/" + name);
    if (!value) return Error{cat("the secret ", name, ": ", value.error().message)};
    own[name] = *value;
  }
  // Ours would be read as the agent's flags, and hold our token.
  std::vector<std::string> entries = process::own_environment();
  std::erase_if(entries, [&](std::string_view entry) {
    return entry.starts_with("FLEET_") || own.contains(entry.substr(0, entry.find('=')));
  });
  for (const auto& [name, value] : own) entries.push_back(cat(name, "=", value));
  entries.insert(entries.end(), {"FLEET_TOKEN=" + order.token, marker_of(order.id)});
  return entries;
}

Result<> make_data_folder(const std::string& path, const Json& game) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return Error{cat("cannot make ", path, ": ", error.message())};
  if (game["uid"].is_null()) return {};
  const auto id = [&](const char* key) {
    return static_cast<uid_t>(game[game[key].is_null() ? "uid" : key].integer());
  };
  return chown(path.c_str(), id("uid"), id("gid")) == 0 ? Result<>()
                                                        : io::system_error("game.uid needs a node that is root");
}

}  // namespace

process::LaunchFolder folder_of(const std::string& state_dir, const Tenant& tenant) {
  return process::LaunchFolder(cat(state_dir, "/launches/", tenant.id, ".", slot_name(tenant.slot)));
}

Result<process::Command> prepare_agent(const Settings& settings, const Tenant& tenant, const wire::Order& order,
                                       const std::string& build) {
  const wire::Recipe& recipe = order.recipe;
  const std::string folder = folder_of(settings.state_dir, tenant).path();
  const std::string data = folder + "/data";
  const std::string slot = cat(settings.state_dir, "/slots/", slot_name(tenant.slot));
  if (std::error_code ignored; !build.empty() && !std::filesystem::is_directory(build, ignored)) {
    return Error{cat("the build's folder ", build, " is not on this node")};
  }
  auto environment = environment_for(settings, tenant, order, data);
  Result<> ready = environment ? make_data_folder(data, recipe.config["game"]) : environment.error();
  if (ready) ready = io::replace_file(folder + "/config.json", config_for(order, slot, build, data).pretty());
  if (ready) ready = io::replace_file(folder + "/build", tenant.build);
  if (!ready) return ready.error();

  process::Command command{.arguments = settings.agent_command,
                           .folder = recipe.build.shared ? build : data,
                           .environment = std::move(*environment),
                           .outlives_us = true};
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) command.arguments.push_back(cat(flag, "=", value));
  };
  add("--launch-dir", folder);
  add("--config", folder + "/config.json");
  add("--discovery", settings.discovery_text);
  add("--ca-file", settings.ca_file);
  add("--server-id", order.role.server.str());
  add("--game-version", recipe.version);
  add("--address", settings.identity.address);
  add("--location", settings.identity.location);
  add("--sdk-port", "0");
  for (size_t index = 0; index < tenant.ports.size(); ++index) {
    add("--port", cat(recipe.ports[index], "=", tenant.ports[index]));
  }
  for (const auto& [key, value] : recipe.meta) add("--meta", cat(key, "=", value));
  add("--meta", "deployment=" + order.role.deployment);
  if (!build.empty() && !recipe.build.shared) command.arguments.emplace_back("--copy-image");
  command.arguments.insert(command.arguments.end(), {"--expand-args", "--"});
  for (const std::string& word : recipe.command) command.arguments.push_back(with_data(word, data));
  return command;
}

std::optional<Tenant> recognise_agent(const std::string& state_dir, const std::vector<std::string_view>& arguments) {
  const std::string ours = cat("--launch-dir=", state_dir, "/launches/");
  auto argument = std::ranges::find_if(arguments, [&](std::string_view one) { return one.starts_with(ours); });
  if (argument == arguments.end()) return std::nullopt;
  const auto name = split(argument->substr(ours.size()), '.');
  const int64_t slot = name.size() == 2 && name[1].starts_with('s') ? parse_integer(name[1].substr(1)).value_or(0) : 0;
  if (!wire::is_uuid(name[0]) || slot < 1 || slot > static_cast<int64_t>(wire::kMaxSlots)) return std::nullopt;

  Tenant tenant{wire::LaunchId(std::string(name[0])), static_cast<size_t>(slot - 1)};
  for (; argument != arguments.end() && *argument != "--"; ++argument) {
    const std::string value(argument->substr(argument->rfind('=') + 1));
    if (argument->starts_with("--server-id=")) tenant.role.server = ServerId(value);
    if (argument->starts_with("--meta=deployment=")) tenant.role.deployment = value;
    if (argument->starts_with("--port=")) {
      tenant.ports.push_back(static_cast<uint16_t>(parse_integer(value).value_or(0)));
    }
  }
  // Its build must not be removed from under it.
  const auto hash = io::read_file(folder_of(state_dir, tenant).path() + "/build");
  if (hash) tenant.build = hash->substr(0, kMaxIdLength);
  return tenant;
}

}  // namespace fleet::node
