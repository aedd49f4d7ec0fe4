// What the game is started with: its arguments, its user and its environment.

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <filesystem>

#include "agent/settings.h"
#include "base/text.h"
#include "io/process.h"

namespace fleet::agent {

namespace {

std::string_view variable_in(std::string_view entry) { return entry.substr(0, entry.find('=')); }

void unset_variable(std::vector<std::string>& environment, std::string_view name) {
  std::erase_if(environment, [&](std::string_view entry) { return variable_in(entry) == name; });
}

std::string value_of(const std::vector<std::string>& environment, std::string_view name) {
  const auto found = std::ranges::find(environment, name, variable_in);
  return found == environment.end() ? "" : found->substr(std::min(name.size() + 1, found->size()));
}

void set_variable(process::Command& command, std::string_view name, std::string_view value) {
  unset_variable(command.environment, name);
  command.environment.push_back(cat(name, "=", value));
}

// An SDK's HTTP or gRPC client would send even its calls to us through the container's proxy.
void keep_loopback_off_proxies(std::vector<std::string>& environment) {
  const auto names_a_proxy = [](std::string_view entry) {
    const std::string name = lower(variable_in(entry));
    return name == "http_proxy" || name == "https_proxy" || name == "all_proxy" || name == "grpc_proxy";
  };
  if (std::ranges::none_of(environment, names_a_proxy)) return;
  const std::vector<std::string> given = environment;
  std::erase_if(environment, [](std::string_view entry) { return lower(variable_in(entry)) == "no_proxy"; });
  // A client reads the variable in one letter case and, if that is unset, often in the other.
  for (const auto& [name, other] : {std::pair{"no_proxy", "NO_PROXY"}, {"NO_PROXY", "no_proxy"}}) {
    std::string hosts = value_of(given, name);
    if (hosts.empty()) hosts = value_of(given, other);
    if (hosts != "*") hosts += hosts.empty() ? "localhost,127.0.0.1" : ",localhost,127.0.0.1";
    environment.push_back(cat(name, "=", hosts));
  }
}

bool may_write_to(const std::string& folder, int64_t uid, int64_t gid) {
  struct stat facts{};
  if (stat(folder.c_str(), &facts) != 0) return false;
  return (facts.st_mode & (facts.st_uid == uid ? S_IWUSR : facts.st_gid == gid ? S_IWGRP : S_IWOTH)) != 0;
}

// For a command that runs as another user: sets USER and LOGNAME, and a HOME that it can write to.
void adopt_user(process::Command& command, const std::string& spare_home) {
  if (!command.uid || *command.uid == getuid()) return;
  const int64_t uid = *command.uid;
  passwd entry{};
  passwd* user = nullptr;
  std::array<char, 4096> texts{};
  getpwuid_r(static_cast<uid_t>(uid), &entry, texts.data(), texts.size(), &user);
  for (const char* name : {"USER", "LOGNAME"}) set_variable(command, name, user != nullptr ? user->pw_name : cat(uid));

  // A HOME that the image has set up for the game is kept.
  if (may_write_to(io::environment("HOME"), uid, command.gid.value_or(uid))) return;
  std::error_code ignored;
  const bool has_home = user != nullptr && std::filesystem::is_directory(user->pw_dir, ignored);
  const std::filesystem::path home = has_home             ? user->pw_dir
                                     : spare_home.empty() ? std::filesystem::current_path(ignored)
                                                          : std::filesystem::absolute(spare_home, ignored);
  set_variable(command, "HOME", home.native());
}

}  // namespace

std::vector<std::string> environment_without_secrets() {
  std::vector<std::string> environment = process::own_environment();
  for (const char* name : {"FLEET_TOKEN", "FLEET_RCON_PASSWORD", "FLEET_ARTIFACTS_AUTHORIZATION", "FLEET_SANDBOX"}) {
    unset_variable(environment, name);
  }
  return environment;
}

Result<std::vector<std::string>> Settings::game_arguments(uint16_t sdk_port) const {
  if (!flags.expand_args) return flags.game;
  const config::Placeholders known{local.id, local.ports, sdk_port};
  std::vector<std::string> filled;
  for (const std::string& argument : flags.game) {
    const auto text = known.fill(argument);
    if (!text) return Error{"--expand-args: the game's command " + text.error().message};
    filled.push_back(*text);
  }
  return filled;
}

process::Command Settings::game_command(uint16_t http_port, uint16_t rpc_port, const wire::Meta& variables) const {
  process::Command command{.arguments = *game_arguments(http_port),
                           .folder = config.game.root,
                           .environment = environment_without_secrets(),
                           .uid = config.game.uid,
                           .gid = config.game.gid,
                           .max_processes = parse_integer(flags.max_processes)};
  if (config.keep.core && discovery) command.max_core_bytes = config.keep.core_mb << 20;
  if (bucket) {
    for (const std::string_view name : artifacts::kCredentialVariables) unset_variable(command.environment, name);
  }
  for (const auto& [name, port] : {std::pair{"AGONES_SDK_HTTP_PORT", http_port}, {"AGONES_SDK_GRPC_PORT", rpc_port}}) {
    unset_variable(command.environment, name);
    if (port != 0) command.environment.push_back(cat(name, "=", port));
  }
  adopt_user(command, launch_folder && (flags.has_own_user() || command.folder.empty()) ? launch_folder->data()
                                                                                        : command.folder);
  if (const auto sandbox = Json::parse(flags.sandbox)) {
    for (const Json& word : (*sandbox)["words"].items()) command.sandbox.push_back(word.text());
    for (const auto& [name, value] : (*sandbox)["env"].members()) set_variable(command, name, value.text());
  }
  for (const auto& [name, value] : variables) set_variable(command, name, value);
  keep_loopback_off_proxies(command.environment);
  return command;
}

}  // namespace fleet::agent
