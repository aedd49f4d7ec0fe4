// fleetctl. Each command is declared in the file that runs it.

#include "ctl/commands.h"
#include "ctl/print.h"
#include "io/process.h"

namespace {

using namespace fleet;

constexpr auto kProgram = "fleetctl";

constexpr auto kExamples =
    R"(Commands talk to --discovery (or FLEET_DISCOVERY) with the token in FLEET_TOKEN or --token-file.
Without those, they talk to the `fleetctl dev` that is running.

Examples:
  fleetctl dev --servers 2 -- ./server --port {port}
  fleetctl deploy ranked.json --wait
  fleetctl allocate --context '{"map": "dust"}'
  fleetctl logs -f gs-1
  fleetctl console gs-1 say hello
  fleetctl config set --capacity players=32)";

}  // namespace

int main(int argc, char** argv) {
  io::prepare_process();

  cli::CommandLine line(kProgram, "Try a fleet on this machine, or look after a real one.", kExamples);
  ctl::GlobalFlags flags;
  line.option("--discovery", "URL", flags.target.url, "Discovery's base URL");
  line.option("--token-file", "FILE", flags.token_file, "The token, if not in FLEET_TOKEN");
  line.option("--ca-file", "FILE", flags.target.ca_file,
              "Certificates to trust, instead of SSL_CERT_FILE or the system's");
  line.option("--app", "ID", flags.target.app, "Default: the token's");
  line.flag("--json", flags.output.json, "Print Discovery's answer, for scripts");
  ctl::CommandGroup commands(line);
  // In the order of --help.
  for (const auto add :
       {ctl::add_dev, ctl::add_deployments, ctl::add_builds, ctl::add_nodes, ctl::add_import, ctl::add_servers,
        ctl::add_fleet_config, ctl::add_matches, ctl::add_history, ctl::add_mcp, ctl::add_tokens}) {
    add(commands);
  }
  if (const auto status = line.parse(argc, argv)) return *status;

  const Result<> outcome = commands.run_chosen(flags);
  ctl::tell_in_place("");
  if (outcome) return 0;
  return cli::fail(kProgram, line.blame(outcome.error().message),
                   outcome.error().code == "usage" ? cli::kUsageError : 1);
}
