#include "node/settings.h"

#include <sys/stat.h>
#include <unistd.h>
#include <cmath>
#include <filesystem>

#include "base/text.h"
#include "config/config_file.h"
#include "io/fd.h"
#include "io/process.h"
#include "io/secret.h"
#include "node/agents/unit.h"
#include "node/core/addresses.h"
#include "node/ownership.h"
#include "wire/reports.h"

namespace fleet::node {

namespace {

namespace fs = std::filesystem;

constexpr size_t kLeastPorts = 2;  // For a slot. Ankor's name two.

constexpr auto kExamples = R"(Each flag can also come from a variable: --state-dir from FLEET_STATE_DIR, and so on.
The token comes from FLEET_TOKEN or --token-file. Games go on when the node stops, and it adopts them
when it starts again.

Example:
  fleet-node --discovery https://discovery.example.com --state-dir /var/lib/fleet-node)";

std::string whole_path(const std::string& path) {
  std::error_code ignored;
  return path.empty() ? "" : fs::absolute(path, ignored).native();
}

Result<> choose_isolation(const Flags& /*flags*/, Settings& settings) {
  if (geteuid() != 0) return {};
  settings.isolation = is_started_by_systemd() ? wire::Isolation::units : wire::Isolation::users;
  const auto uid_map = io::read_file("/proc/self/uid_map");
  settings.supply.users = usual_user_range(uid_map ? *uid_map : "");
  umask(S_IWGRP | S_IWOTH);  // Builds and installs are for other users to read, and never to write.
  return {};
}

// The reserve is for the system and the node.
Result<> read_size(const Flags& flags, Settings& settings) {
  const wire::Size whole = settings.make_meter().size();
  wire::Size& offer = settings.supply.size.emplace();
  offer.millicpus = whole.millicpus - std::min<int64_t>(250, whole.millicpus / 4);
  offer.memory_mb = whole.memory_mb - std::min(256 + (whole.memory_mb / 20), whole.memory_mb / 2);
  if (!flags.cpus.empty()) {
    const double cpus = parse_number(flags.cpus).value_or(0);
    if (cpus < 0.01 || cpus > wire::Size::kMostCpus) {
      return Error{cat("--cpus must be a number of cores from 0.01 to ", wire::Size::kMostCpus)};
    }
    offer.millicpus = std::lround(cpus * 1000);
  }
  if (flags.memory_mb.empty()) return {};
  const auto memory = cli::read_number("--memory-mb", flags.memory_mb, 1, wire::Size::kMostMemoryMb);
  if (!memory) return memory.error();
  offer.memory_mb = *memory;
  return {};
}

Result<> read_slots(const Flags& flags, Settings& settings) {
  const auto ports = parse_port_range(flags.ports);
  if (!ports) return Error{"--ports " + ports.error().message};
  if (ports->first <= kPluginPort && kPluginPort <= ports->last) {
    return Error{"--ports must leave out 4500, which the protocol reserves"};
  }
  settings.supply.ports = *ports;
  if (flags.slots.empty()) return {};
  const auto slots = cli::read_number("--slots", flags.slots, 1, wire::kMaxSlots);
  if (!slots) return slots.error();
  if (ports->size() / *slots < kLeastPorts) {
    return Error{cat("--ports must have at least ", kLeastPorts, " for each of the ", *slots, " slots")};
  }
  settings.local.slots = even_slots(*slots, *ports);
  return {};
}

Result<> read_identity(const Flags& flags, Settings& settings) {
  const std::string id = flags.node_id.empty() ? io::host_name() : flags.node_id;
  for (const auto& [flag, text] :
       {std::pair{"--node-id", &id}, {"--location", &flags.location}, {"--address", &flags.address}}) {
    const size_t most = text == &flags.location ? kMaxIdLength : wire::kMaxLabelLength;
    if (printable(*text, Colours::remove, most) != *text) {
      return Error{cat(flag, " must be printable text of at most ", most, " characters")};
    }
  }
  settings.identity = {.id = wire::NodeId(id),
                       .instance_id = io::secure_random().uuid(),
                       .version = FLEET_VERSION,
                       .location = flags.location,
                       .address = flags.address};
  return {};
}

Result<> read_peers(const Flags& flags, Settings& settings) {
  if (!flags.discovery.empty()) {
    auto url = parse_url(flags.discovery);
    if (!url) return Error{"--discovery " + url.error().message};
    if (url->target.ends_with('/')) url->target.pop_back();
    if (!is_controller_path(url->target + "/")) {
      return Error{"--discovery must be a base URL, without a query, and with % only in escapes"};
    }
    settings.local.controller = {.host = url->host_header(),
                                 .tls = url->tls,
                                 .socket_path = cat(url->target, wire::kNodeSocketPath),
                                 .events_path = cat(url->target, wire::kNodeEventsPath)};
  }
  if (const auto token = settings.token(); !token) return token.error();

  const auto mbit = cli::read_number("--download-mbit", flags.download_mbit, 0, 1'000'000);
  if (!mbit) return mbit.error();
  settings.paced_bytes_per_second = *mbit * 1'000'000 / 8;
  for (const auto& [flag, given, out] : {std::tuple{"--status-listen ", &flags.status_listen, &settings.status_listen},
                                         {"--beacon-listen ", &flags.beacon_listen, &settings.beacon_listen}}) {
    if (given->empty()) continue;
    const auto address = parse_host_port(*given);
    if (!address) return Error{flag + address.error().message};
    *out = *address;
  }
  return {};
}

Result<> read_config_file(const Flags& flags, Settings& settings) {
  if (flags.config.empty()) return {};
  const auto text = io::read_file(flags.config);
  if (!text) return text.error();
  const auto read = [&](const Field& top) {
    top.allow_only({"slots", "launch", "install", "image", "selfUpdate", "controller", "pinned_ip", "auto_update",
                    "memory_mb", "demo_upload", "users", "spot"});
    settings.spot = read_spot_settings(top["spot"]);
    const UserRange users = read_user_range(top["users"], settings.supply.users.value_or(UserRange()));
    if (settings.supply.users) settings.supply.users = users;
    if (top["slots"] && !flags.slots.empty()) top["slots"].fail("cannot go with --slots");
    settings.commands = ankor::read_commands(top);
    settings.local.auto_update = settings.commands.has(ankor::JobKind::read_latest);
    return read_edit(top, settings.local, Author::operator_of_node);
  };
  const auto document = config::parse_file(*text);
  const auto local = document ? read_json(*document, read) : document.error();
  if (!local) return Error{cat(flags.config, ": ", local.error().message)};
  settings.local = *local;
  return {};
}

Result<> check_whole(const Flags& /*flags*/, Settings& settings) {
  if (settings.local.controller.host.empty()) return Error{"--discovery is required"};
  // A controller may hand out the slots of a node that has a game of its own.
  if (settings.local.slots.empty() && !settings.commands.launch) {
    const PortRange& ports = settings.supply.ports;
    if (ports.size() < kLeastPorts) return Error{cat("--ports must have at least ", kLeastPorts)};
    settings.local.slots = even_slots(std::min(ports.size() / kLeastPorts, wire::kMaxSlots), ports);
  }
  if (const auto tls = settings.local.controller.tls ? net::client_tls(settings.ca_file) : net::TlsContext(); !tls) {
    return tls.error();
  }
  settings.agent = io::program_beside_us("fleet-agent");
  if (access(settings.agent.c_str(), X_OK) != 0) return Error{"fleet-agent must be in the same folder as fleet-node"};
  return {};
}

Result<> make_state_dir(const Flags& flags, Settings& settings) {
  if (flags.state_dir.empty()) return Error{"--state-dir is required: a folder for builds, servers' files and logs"};
  std::error_code error;
  fs::create_directories(flags.state_dir, error);
  if (!error) settings.state_dir = fs::canonical(flags.state_dir, error);
  if (error) return Error{cat("--state-dir ", flags.state_dir, ": ", error.message())};
  if (settings.state_dir.find('{') != std::string::npos) {
    return Error{"--state-dir must have no {, which begins a placeholder"};
  }
  return settings.supply.users ? check_servers_can_reach(settings.state_dir) : Result<>();
}

}  // namespace

cli::CommandLine declare(Flags& flags) {
  cli::CommandLine line("fleet-node", "Runs game servers on this machine, for Discovery or another controller.",
                        kExamples);
  line.option("--discovery", "URL", flags.discovery, "The base URL of Discovery, or of another controller");
  line.option("--token-file", "FILE", flags.token_file, "A token with the node scope, if not in FLEET_TOKEN");
  line.option("--ca-file", "FILE", flags.ca_file, "Certificates to trust for Discovery, instead of the system's");
  line.option("--state-dir", "DIR", flags.state_dir, "For builds, servers' files and logs");
  line.option("--cpus", "N", flags.cpus, "The cores that it offers its servers; default: all, less a reserve");
  line.option("--memory-mb", "N", flags.memory_mb, "And the memory");
  line.option("--slots", "N", flags.slots,
              "The most servers that it runs, up to 512; default: one for every two ports");
  line.option("--ports", "FIRST-LAST", flags.ports, "For their ports; default 7777-7999");
  line.option("--node-id", "ID", flags.node_id, "Unique in the fleet; default: the host name");
  line.option("--location", "ID", flags.location, "The latency zone, such as eu-west-ams");
  line.option("--address", "HOST", flags.address, "Where players connect; default: where Discovery sees us dial from");
  line.option("--secrets-dir", "DIR", flags.secrets_dir,
              "A file for each variable that a deployment's secrets may name");
  line.option("--config", "FILE", flags.config, "The node's own config file: its slots, its game and its commands");
  line.option("--download-mbit", "N", flags.download_mbit,
              "The pace of downloads while servers run; default 200, 0 for any");
  line.option("--status-listen", "HOST:PORT", flags.status_listen, "Serve /healthz and /metrics");
  line.option("--beacon-listen", "HOST:PORT", flags.beacon_listen,
              "Answer players who measure their latency to this location");
  flags.log.declare(line);
  line.ignore_environment();
  line.flag("--on-trial", flags.on_trial, "For a self-update: exit once this program has shown that it works");
  return line;
}

Result<std::string> Settings::token() const {
  auto text = io::read_secret("FLEET_TOKEN", token_file);
  if (text && text->empty()) {
    return Error{"a token is required: set FLEET_TOKEN, or name a file that holds it with --token-file"};
  }
  return text;
}

process::ResourceMeter Settings::make_meter() const {
  using enum process::ResourceMeter::Scope;
  return {isolation == wire::Isolation::units ? machine : cgroup, state_dir};
}

Result<Settings> load_settings(const Flags& flags) {
  Settings settings{.config_file = flags.config,
                    .ca_file = whole_path(flags.ca_file),
                    .token_file = flags.token_file,
                    .secrets_dir = flags.secrets_dir,
                    .is_on_trial = flags.on_trial};
  for (const auto read : {choose_isolation, read_peers, read_size, read_slots, read_identity, read_config_file,
                          check_whole, make_state_dir}) {
    if (const Result<> outcome = read(flags, settings); !outcome) return outcome.error();
  }
  return settings;
}

}  // namespace fleet::node
