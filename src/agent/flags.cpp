#include "agent/flags.h"

namespace fleet::agent {

namespace {

constexpr auto kExamples = R"(Each flag can also come from a variable: --server-id from FLEET_SERVER_ID, and so on.
In FLEET_PORT and FLEET_META, commas separate the entries. Secrets come only from
FLEET_TOKEN, FLEET_RCON_PASSWORD and FLEET_ARTIFACTS_AUTHORIZATION, which the game does not inherit.

Examples:
  fleet-agent --discovery https://discovery.example.com --port 7777 -- ./server -batchmode
  fleet-agent --reset-on-shutdown          # no game: serve one that runs in an editor
  fleet-agent --config fleet-config.json --check-config)";

}  // namespace

cli::CommandLine declare(Flags& flags) {
  cli::CommandLine line("fleet-agent",
                        "Wraps a game server, serves it the Agones SDK, and links it to Discovery.\n"
                        "The game's command comes last: fleet-agent [OPTIONS] -- GAME [ARG...]",
                        kExamples);
  line.option("--config", "FILE", flags.config, "The config file");
  line.option("--discovery", "URL", flags.discovery, "Discovery's base URL, which makes this server a fleet member");
  line.option("--token-file", "FILE", flags.token_file, "A token with the agent scope, if not in FLEET_TOKEN");
  line.option("--ca-file", "FILE", flags.ca_file, "Certificates to trust, instead of the system's");
  line.option("--server-id", "ID", flags.server_id, "Unique in the fleet; default: the host name");
  line.option("--name", "TEXT", flags.name, "Shown on the server list; default: the id");
  line.option("--address", "HOST", flags.address, "Where players connect; default: where Discovery sees us dial from");
  line.repeated("--port", "[NAME=]PUBLIC[:LOCAL]", flags.ports, "The game's ports; players connect to the first");
  line.option("--location", "ID", flags.location, "The latency zone, such as eu-west-ams");
  line.option("--game-version", "TEXT", flags.game_version, "For filters on version");
  line.repeated("--meta", "KEY=VALUE", flags.meta, "For filters and the server list");
  line.option("--max-players", "N", flags.max_players, "The players capacity, unless the config has one; default 16");
  line.option("--sdk-port", "N", flags.sdk_port, "Overrides integration.sdkPort; 0 picks a free port");
  line.option("--grpc-port", "N", flags.grpc_port,
              "Overrides integration.grpcPort; 0, or a taken one, picks a free port");
  line.option("--status-listen", "HOST:PORT", flags.status_listen, "Serve /healthz, /readyz and /metrics");
  line.flag("--expand-args", flags.expand_args, "Fill in {id}, {port}, {port.NAME} and {sdk_port} in GAME's arguments");
  line.flag("--reset-on-shutdown", flags.reset_on_shutdown, "With no GAME: Shutdown() starts afresh");
  line.flag("--check-config", flags.check_config, "Print the effective config as JSON, and exit");
  flags.log.declare(line);
  line.option("--pod", "JSON", flags.pod, "For Discovery: what it says of a pod that it made, which outranks the rest");
  line.option("--sandbox", "JSON", flags.sandbox, "For fleet-node: how the commands of a game in an image are run");
  line.ignore_environment();
  line.option("--launch-dir", "DIR", flags.launch_dir, "For fleet-node: where its log and exit status are kept");
  line.flag("--copy-image", flags.copy_image,
            "For fleet-node: make game.root a copy of game.imageDir before the first start");
  line.flag("--once", flags.once, "For fleet-node: run the game once, and answer to the node instead of Discovery");
  line.option("--finish", "SPOOL", flags.finish,
              "For fleet-node: run no game, and deliver what an earlier agent has left");
  line.option("--run-as", "AGENT:UID:GID", flags.run_as, "For fleet-node: give up root for these ids");
  line.option("--max-processes", "N", flags.max_processes,
              "For fleet-node: the limit of a game whose user is its alone");
  line.flag("--in-unit", flags.in_unit, "For fleet-node: our cgroup is this server's alone");
  line.after_dashes(flags.game);
  return line;
}

}  // namespace fleet::agent
