#include "agent/settings.h"

#include <algorithm>
#include <filesystem>

#include "agent/pod.h"
#include "base/text.h"
#include "config/config_file.h"
#include "io/fd.h"
#include "io/process.h"
#include "io/secret.h"
#include "process/resource_meter.h"
#include "recycle/check.h"

namespace fleet::agent {

namespace {

Result<> read_port(std::string_view text, Settings& settings) {
  const size_t equals = text.find('=');
  const std::string name(equals == std::string_view::npos ? "game" : text.substr(0, equals));
  const auto numbers = split(text.substr(equals + 1), ':');
  const auto outer = cli::read_number("--port", numbers.front(), 1, UINT16_MAX);
  const auto local = cli::read_number("--port", numbers.back(), 1, UINT16_MAX);
  if (!outer || !local) return outer ? local.error() : outer.error();
  if (numbers.size() > 2 || !config::is_counter_name(name)) {
    return Error{cat("--port ", text, ": write [NAME=]PUBLIC[:LOCAL]")};
  }

  std::vector<wire::Port>& ports = settings.setup.identity.ports;
  if (std::ranges::count(ports, name, &wire::Port::name) > 0) {
    return Error{cat("--port: two are named ", name, "; write NAME=PORT")};
  }
  if (ports.size() == wire::kMaxPorts) return Error{cat("--port: at most ", wire::kMaxPorts, " are allowed")};
  settings.local.ports.emplace_back(name, static_cast<uint16_t>(*local));
  ports.push_back({name, static_cast<uint16_t>(*outer)});
  return {};
}

Result<> read_identity(const Flags& flags, Settings& settings) {
  const std::string id = flags.server_id.empty() ? io::host_name() : flags.server_id;
  for (const auto& [flag, text] : {std::pair{"--server-id", &id},
                                   {"--name", &flags.name},
                                   {"--address", &flags.address},
                                   {"--game-version", &flags.game_version}}) {
    if (count_characters(*text) > wire::kMaxLabelLength) {
      return Error{cat(flag, " may have at most ", wire::kMaxLabelLength, " characters")};
    }
  }
  if (id.empty() || printable(id) != id) return Error{"--server-id must be printable text"};
  settings.setup.identity = {.id = ServerId(id),
                             .name = flags.name.empty() ? id : flags.name,
                             .address = flags.address,
                             .version = flags.game_version};
  settings.local.id = id;
  for (const std::string& port : flags.ports) {
    if (Result<> read = read_port(port, settings); !read) return read;
  }

  wire::Meta& meta = settings.setup.meta;
  for (const std::string& entry : flags.meta) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals > wire::kMaxMetaKeyLength) return Error{cat("--meta ", entry, ": write KEY=VALUE")};
    meta[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  if (!flags.location.empty()) meta["location"] = flags.location;
  if (session::json_bytes(meta) > wire::kMaxMetaBytes) {
    return Error{cat("--meta may be at most ", wire::kMaxMetaBytes, " bytes of JSON")};
  }
  return {};
}

Result<> check_own_config(const Settings& settings) {
  if (settings.is_finisher()) return {};  // It wipes nothing, and its build may have gone.
  if (settings.flags.copy_image) {
    config::Config copying = settings.config;
    copying.recycle.policy = config::Policy::reinstall;
    if (Result<> safe = settings.check(copying); !safe) return safe;
  }
  return settings.check(settings.config);
}

Result<> read_config(const Flags& flags, Settings& settings) {
  if (!flags.config.empty() || !flags.config_sections.is_null()) {
    auto text = flags.config.empty() ? std::string("{}") : process::LaunchFolder::read_file(flags.config);
    if (!text) return text.error();
    if (auto file = config::parse_file(*text);
        file && file->as<Json::Object>() != nullptr && !flags.config_sections.is_null()) {
      text = file->merge(flags.config_sections).dump();
    }
    auto config = config::read_config(*text, settings.local);
    if (!config) {
      return Error{cat(flags.config.empty() ? "the deployment's config" : flags.config, ": ", config.error().message)};
    }
    settings.config = std::move(*config);
  }
  const auto max_players = cli::read_number("--max-players", flags.max_players, 0, config::kMaxCapacity);
  if (!max_players) return max_players.error();
  if (settings.is_finisher()) settings.config.artifacts.spool_dir = flags.finish;
  settings.config.max_players = *max_players;
  settings.config.has_port = settings.game_port().has_value();

  std::error_code ignored;
  settings.own_files = {std::filesystem::read_symlink("/proc/self/exe", ignored), flags.config, flags.token_file,
                        flags.ca_file, io::environment("SSL_CERT_FILE")};
  if (!settings.config.artifacts.paths.empty()) settings.own_files.push_back(settings.config.artifacts.spool_dir);
  std::erase(settings.own_files, "");
  return check_own_config(settings);
}

Result<> read_listeners(const Flags& flags, Settings& settings) {
  if (!flags.sdk_port.empty()) {
    const auto port = cli::read_number("--sdk-port", flags.sdk_port, 0, UINT16_MAX);
    if (!port) return port.error();
    settings.local.sdk_port = static_cast<uint16_t>(*port);
    if (*port == 0) settings.grpc_port = 0;
  }
  if (!flags.grpc_port.empty()) {
    const auto port = cli::read_number("--grpc-port", flags.grpc_port, 0, UINT16_MAX);
    if (!port) return port.error();
    settings.grpc_port = static_cast<uint16_t>(*port);
  }
  if (!flags.status_listen.empty()) {
    const auto address = parse_host_port(flags.status_listen);
    if (!address) return Error{"--status-listen " + address.error().message};
    settings.status_listen = *address;
  }
  return {};
}

Result<> read_bucket(const Flags& flags, Settings& settings) {
  if (!settings.config.artifacts.is_bucket()) return {};
  const auto bucket = artifacts::load_bucket(settings.config.artifacts);
  if (!bucket) return bucket.error();
  settings.bucket = *bucket;
  if (const auto source = artifacts::find_credentials(); !source && !flags.check_config) {
    if (flags.launch_dir.empty()) return source.error();
    // The node's own files may be closed to this agent's user.
    return Error{source.error().message +
                 ": name AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the deployment's secrets"};
  }
  std::ranges::copy(artifacts::credential_files(), std::back_inserter(settings.own_files));
  return check_own_config(settings);
}

Result<> read_peers(const Flags& flags, Settings& settings) {
  if (!flags.discovery.empty()) {
    auto url = parse_url(flags.discovery);
    if (!url) return Error{"--discovery " + url.error().message};
    if (url->target.ends_with('/')) url->target.pop_back();
    url->target += wire::kSocketPath;
    settings.discovery = *url;
    if (const auto upstream = settings.upstream(); !upstream && !flags.check_config) return upstream.error();
  }
  const auto uploads = settings.bucket ? settings.bucket->endpoint : parse_url(settings.config.artifacts.url);
  if ((settings.discovery && settings.discovery->tls) || (uploads && uploads->tls)) {
    const auto tls = net::client_tls(flags.ca_file);
    if (!tls) return tls.error();
    settings.tls = *tls;
  }
  for (const auto& [name, out] : {std::pair{"FLEET_RCON_PASSWORD", &settings.rcon_password},
                                  {"FLEET_ARTIFACTS_AUTHORIZATION", &settings.artifacts_authorization}}) {
    const auto secret = io::read_secret(name);
    if (!secret) return secret.error();
    *out = *secret;
  }
  return {};
}

}  // namespace

Result<Settings::Upstream> Settings::upstream() const {
  if (!discovery) {
    const auto node_endpoint = launch_folder->node_endpoint();
    if (!node_endpoint) return Error{"it has left no address"};
    return Upstream{{false, {"127.0.0.1", node_endpoint->port}, std::string(wire::kSocketPath)}, node_endpoint->key};
  }
  const auto token = io::read_secret("FLEET_TOKEN", flags.token_file);
  if (!token) return token.error();
  if (token->empty()) {
    return Error{"--discovery needs a token: set FLEET_TOKEN, or name a file that holds it with --token-file"};
  }
  return Upstream{*discovery, *token};
}

// A node's container holds its other servers too.
bool Settings::has_own_cgroup() const { return launch_folder ? flags.in_unit : process::has_cgroup_to_itself(); }

// A deployment's server has no game.root only if it runs in a shared build, where it may not write.
std::string Settings::match_files_root() const {
  return config.game.root.empty() && launch_folder && !flags.discovery.empty() ? launch_folder->data()
                                                                               : config.game.root;
}

std::optional<uint16_t> Settings::game_port() const {
  return local.ports.empty() ? std::nullopt : std::optional(local.ports.front().second);
}

std::optional<uint16_t> Settings::console_port() const {
  return config.console.port ? static_cast<uint16_t>(*config.console.port) : game_port();
}

Result<> Settings::check(const config::Config& candidate) const {
  using config::Check;
  if (candidate.health.check == Check::port && !game_port()) return Error{"health.check \"port\" needs a --port"};
  if (candidate.health.check == Check::console && !candidate.polls_console()) {
    return Error{"health.check \"console\" needs console.preset or integration.rcon.playerCountCommand"};
  }
  if (candidate.health.check == Check::console && !console_port()) {
    return Error{"health.check \"console\" needs console.port or a --port"};
  }
  if (candidate.player_count.reads_log() && flags.game.empty() && !flags.check_config) {
    return Error{"playerCount.joinPattern needs a game that the agent wraps, whose output it sees"};
  }
  return recycle::check(candidate, own_files);
}

Result<Settings> load_settings(Flags flags) {
  const auto pod = read_pod(flags);
  if (!pod) return pod.error();
  if (*pod) overlay_pod(**pod, flags);
  Settings settings{.flags = flags,
                    .setup = {.instance_id = io::secure_random().uuid(),
                              .fleet_member = !flags.discovery.empty(),
                              .wraps_game = !flags.game.empty(),
                              .reset_on_shutdown = flags.reset_on_shutdown,
                              .runs_once = flags.once}};
  if (!flags.launch_dir.empty()) settings.launch_folder.emplace(flags.launch_dir);
  // To Discovery a finisher is the same run, or the matches that it is about to report would first be called lost.
  if (settings.launch_folder && !flags.discovery.empty()) settings.setup.instance_id = settings.launch_folder->id();
  if (settings.is_finisher() && (!settings.launch_folder || flags.discovery.empty())) {
    return Error{"--finish needs --launch-dir and --discovery"};
  }
  if (flags.once && settings.launch_folder && settings.launch_folder->node_endpoint()) {
    settings.setup.fleet_member = true;
  }
  if (flags.reset_on_shutdown && !flags.game.empty()) {
    return Error{"--reset-on-shutdown is for an agent that wraps no game"};
  }
  for (const auto read : {read_identity, read_listeners, read_config, read_bucket, read_peers}) {
    if (const Result<> outcome = read(flags, settings); !outcome) return outcome.error();
  }
  if (*pod) settle_in_pod(**pod, settings);
  if (const auto arguments = settings.game_arguments(0); !arguments) return arguments.error();
  return settings;
}

}  // namespace fleet::agent
