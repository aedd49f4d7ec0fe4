#include "node/settings.h"

#include <unistd.h>
#include <filesystem>

#include "base/text.h"
#include "config/config_file.h"
#include "io/fd.h"
#include "io/process.h"
#include "io/secret.h"
#include "wire/reports.h"

namespace fleet::node {

namespace {

namespace fs = std::filesystem;

constexpr auto kExamples = R"(Each flag can also come from a variable: --state-dir from FLEET_STATE_DIR, and so on.
The token comes from FLEET_TOKEN or --token-file. Games go on when the node stops, and it adopts them
when it starts again.

Example:
  fleet-node --discovery https://discovery.example.com --state-dir /var/lib/fleet-node --slots 16)";

std::string whole_path(const std::string& path) {
  std::error_code ignored;
  return path.empty() ? "" : fs::absolute(path, ignored).native();
}

Result<> read_layout(const Flags& flags, Settings& settings) {
  constexpr int64_t kPluginPort = 4500;
  if (flags.slots.empty()) return Error{"--slots is required: how many servers this machine may run"};
  const auto slots = cli::read_number("--slots", flags.slots, 1, wire::kMaxSlots);
  if (!slots) return slots.error();
  const auto ports = parse_port_range(flags.ports);
  if (!ports) return Error{"--ports " + ports.error().message};
  if (ports->first <= kPluginPort && kPluginPort <= ports->last) {
    return Error{"--ports must leave out 4500, which the protocol reserves"};
  }
  settings.layout = {static_cast<size_t>(*slots), ports->first, ports->last};
  if (settings.layout.block() >= Layout::kLeastPorts) return {};
  return Error{cat("--ports must have at least ", Layout::kLeastPorts, " for each of the ", *slots, " slots")};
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
  settings.identity = {wire::NodeId(id), Random(io::random_seed()).uuid(), FLEET_VERSION, flags.location,
                       flags.address};
  return {};
}

Result<> read_peers(const Flags& flags, Settings& settings) {
  if (flags.discovery.empty()) return Error{"--discovery is required"};
  auto url = parse_url(flags.discovery);
  if (!url) return Error{"--discovery " + url.error().message};
  if (url->target.ends_with('/')) url->target.pop_back();
  url->target += wire::kNodeSocketPath;
  settings.discovery = *url;
  if (const auto token = settings.token(); !token) return token.error();
  const auto tls = url->tls ? net::client_tls(flags.ca_file) : net::TlsContext();
  if (!tls) return tls.error();
  settings.tls = *tls;

  const auto mbit = cli::read_number("--download-mbit", flags.download_mbit, 0, 1'000'000);
  if (!mbit) return mbit.error();
  settings.paced_bytes_per_second = *mbit * 1'000'000 / 8;
  if (flags.status_listen.empty()) return {};
  const auto address = parse_host_port(flags.status_listen);
  if (!address) return Error{"--status-listen " + address.error().message};
  settings.status_listen = *address;
  return {};
}

Result<> read_agent_command(const Flags& flags, Settings& settings) {
  if (!flags.config.empty()) {
    const auto text = io::read_file(flags.config);
    if (!text) return text.error();
    const auto document = config::parse_file(*text);
    const auto read_wrapper = [](const Field& top) {
      top.allow_only({"launch"});
      top["launch"].allow_only({"wrapper"});
      return top["launch"]["wrapper"].texts(64, 4096);
    };
    const auto wrapper = document ? read_json(*document, read_wrapper) : document.error();
    if (!wrapper) return Error{cat(flags.config, ": ", wrapper.error().message)};
    settings.agent_command = *wrapper;
  }
  const std::string agent = io::program_beside_us("fleet-agent");
  if (access(agent.c_str(), X_OK) != 0) return Error{"fleet-agent must be in the same folder as fleet-node"};
  settings.agent_command.push_back(agent);
  return {};
}

Result<> make_state_dir(const Flags& flags, Settings& settings) {
  if (flags.state_dir.empty()) return Error{"--state-dir is required: a folder for builds, servers' files and logs"};
  std::error_code error;
  for (const char* name : {"builds", "slots", "launches", "discarded"}) {
    if (!error) fs::create_directories(fs::path(flags.state_dir) / name, error);
  }
  if (!error) settings.state_dir = fs::canonical(flags.state_dir, error);
  if (error) return Error{cat("--state-dir ", flags.state_dir, ": ", error.message())};
  if (settings.state_dir.find('{') != std::string::npos) {
    return Error{"--state-dir must have no {, which begins a placeholder"};
  }
  return {};
}

}  // namespace

cli::CommandLine declare(Flags& flags) {
  cli::CommandLine line("fleet-node", "Runs the servers of Discovery's deployments on this machine.", kExamples);
  line.option("--discovery", "URL", flags.discovery, "Discovery's base URL");
  line.option("--token-file", "FILE", flags.token_file, "A token with the node scope, if not in FLEET_TOKEN");
  line.option("--ca-file", "FILE", flags.ca_file, "Certificates to trust for Discovery, instead of the system's");
  line.option("--state-dir", "DIR", flags.state_dir, "For builds, servers' files and logs");
  line.option("--slots", "N", flags.slots, "How many servers it may run, up to 64");
  line.option("--ports", "FIRST-LAST", flags.ports, "For their ports; default 7777-7999");
  line.option("--node-id", "ID", flags.node_id, "Unique in the fleet; default: the host name");
  line.option("--location", "ID", flags.location, "The latency zone, such as eu-west-ams");
  line.option("--address", "HOST", flags.address, "Where players connect; default: where Discovery sees us dial from");
  line.option("--secrets-dir", "DIR", flags.secrets_dir,
              "A file for each variable that a deployment's secrets may name");
  line.option("--config", "FILE", flags.config, "The node's own config file, for launch.wrapper");
  line.option("--download-mbit", "N", flags.download_mbit,
              "The pace of downloads while servers run; default 200, 0 for any");
  line.option("--status-listen", "HOST:PORT", flags.status_listen, "Serve /healthz and /metrics");
  flags.log.declare(line);
  return line;
}

Result<std::string> Settings::token() const {
  auto text = io::read_secret("FLEET_TOKEN", token_file);
  if (text && text->empty()) {
    return Error{"a token is required: set FLEET_TOKEN, or name a file that holds it with --token-file"};
  }
  return text;
}

Result<Settings> load_settings(const Flags& flags) {
  Settings settings{.discovery_text = flags.discovery,
                    .ca_file = whole_path(flags.ca_file),
                    .token_file = flags.token_file,
                    .secrets_dir = flags.secrets_dir};
  for (const auto read : {read_peers, read_layout, read_identity, read_agent_command, make_state_dir}) {
    if (const Result<> outcome = read(flags, settings); !outcome) return outcome.error();
  }
  return settings;
}

}  // namespace fleet::node
