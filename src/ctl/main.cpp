// fleetctl: its commands and their flags.

#include <algorithm>

#include "base/text.h"
#include "base/url.h"
#include "cli/command_line.h"
#include "ctl/commands.h"
#include "ctl/dev.h"
#include "ctl/dev_file.h"
#include "io/process.h"
#include "io/secret.h"

namespace {

using namespace fleet;
using cli::CommandLine;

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

struct Flags {
  ctl::Target target;
  std::string token_file;
  ctl::Options options;
  ctl::DevOptions dev;
};

using Run = Result<> (*)(ctl::Client&, const ctl::Options&);
using Commands = std::vector<std::pair<CommandLine, Run>>;

void declare_matches(CommandLine& line, ctl::Options& options, Commands& commands) {
  const auto add = [&](const std::string& name, const std::string& description, Run run) {
    CommandLine command = commands.emplace_back(line.command(name, description), run).first;
    command.option("--key", "KEY", options.key, "Asking again with it gives the same answer");
    command.option("--context", "JSON", options.context, "An object for the game");
    command.option("--game-version", "TEXT", options.version, "Only servers of this version");
    command.repeated("--meta", "KEY=VALUE", options.meta, "Only servers with this meta");
    return command;
  };
  CommandLine allocate = add("allocate", "Start a match on a server", ctl::allocate);
  allocate.repeated("--claim", "COUNTER=N", options.claims, "Default sessions=1");
  allocate.option("--wait-ms", "N", options.wait_ms, "How long it may wait for a server, up to 60000");

  CommandLine ticket = add("ticket", "Queue a player or party for the matchmaker", ctl::ticket);
  ticket.option("--size", "N", options.size, "Players in a match");
  ticket.option("--party", "N", options.party, "Players on this ticket; default 1");
  ticket.option("--teams", "N", options.teams, "Teams of equal size in a match");
  ticket.option("--queue", "NAME", options.queue, "Default \"default\"");
  ticket.repeated("--player", "ID", options.players, "For the roster");
  ticket.flag("--join-in-progress", options.join_in_progress, "Accept a seat in a running match");
  ticket.flag("--wait", options.wait, "Wait until it is matched");

  for (CommandLine* command : {&allocate, &ticket}) {
    command->flag("--private", options.is_private, "Keep its server off the list, and from quick-joins");
  }

  CommandLine reserve = add("reserve", "Hold seats on a server, or on the best one", ctl::reserve);
  reserve.arguments("SERVER", options.words, "Leave it out for a quick-join");
  reserve.repeated("--player", "ID", options.players, "Whom a seat is for");
  reserve.option("--seats", "N", options.seats, "Default: one for each player, or 1");
  reserve.option("--ttl", "SECONDS", options.ttl, "Default 60");
}

void declare_history(CommandLine& line, ctl::Options& options, Commands& commands) {
  CommandLine matches =
      commands.emplace_back(line.command("matches", "List running and past matches, or show one"), ctl::matches).first;
  matches.arguments("MATCH", options.words, "Its allocation id");
  matches.option("--server", "ID", options.query["server"], "Only those on this server");
  matches.option("--deployment", "NAME", options.query["deployment"], "Only this deployment's");
  matches.option("--player", "ID", options.query["player"], "Only those with this player in the roster");
  matches.option("--outcome", "NAME", options.query["outcome"], "running, completed, empty, stopped, crashed or lost");
  matches.option("--since", "MS", options.query["since"], "Only those that started from then, in epoch milliseconds");
  matches.option("--until", "MS", options.query["until"], "And before then");
  matches.option("--limit", "N", options.query["limit"], "Default 50, up to 200");
  matches.option("--cursor", "TEXT", options.query["cursor"], "The page after an earlier one");

  CommandLine events =
      commands.emplace_back(line.command("events", "Print the events that are kept, or those to come"), ctl::events)
          .first;
  events.flag("-f,--follow", options.follow, "Those from now on, or from --after");
  events.option("--after", "CURSOR", options.query["after"], "An event's cursor, or oldest");
  events.option("--types", "LIST", options.query["types"], "Such as match.ended,server.*");
}

void declare_operations(CommandLine& line, ctl::Options& options, Commands& commands) {
  const auto add = [&](const std::string& name, const std::string& description, Run run) {
    CommandLine command = commands.emplace_back(line.command(name, description), run).first;
    command.argument("SERVER", options.server, "Its id");
    return command;
  };
  commands.emplace_back(line.command("servers", "List the servers, or show one"), ctl::servers)
      .first.arguments("SERVER", options.words, "Its id");

  CommandLine logs = add("logs", "Print a server's output", ctl::logs);
  logs.flag("-f,--follow", options.follow, "And what it prints from now on");
  logs.flag("--agent", options.agent_log, "The agent's log, not the game's");
  add("console", "Run a command in a server's console", ctl::console)
      .arguments("COMMAND", options.words, "Put -- first if it has dashes");
  CommandLine retire = commands.emplace_back(line.command("retire", "Take servers out of rotation"), ctl::retire).first;
  retire.arguments("SERVER", options.words, "Their ids");
  retire.option("--game-version", "TEXT", options.version, "Instead: all of this version");
  retire.repeated("--meta", "KEY=VALUE", options.meta, "Instead: all with this meta");
  retire.flag("--exit", options.exit, "Have each agent exit once it is not in use");
  retire.flag("--wait", options.wait, "Wait until none is in use, or with --exit until all have left");
  retire.flag("--undo", options.undo, "Return them to rotation, even while they are away");
  add("recycle", "Restart a server's game now, unless it is in use", ctl::recycle)
      .flag("--force", options.force, "Even if it is in use, which ends its matches");

  CommandLine config = line.command("config", "Read or change the fleet's agentConfig");
  commands.emplace_back(config.command("get", "Print it, with its revision"), ctl::get_config);
  CommandLine set =
      commands.emplace_back(config.command("set", "Replace it, or change capacities"), ctl::set_config).first;
  set.arguments("FILE", options.words, "JSON; - for stdin, null to clear");
  set.repeated("--capacity", "COUNTER=N", options.capacities, "Change one counter's capacity");
  set.option("--if-match", "REVISION", options.revision, "Only if it is still as `config get` showed it");
}

void declare_deployments(CommandLine& line, ctl::Options& options, Commands& commands) {
  const auto add = [&](const std::string& name, const std::string& description, Run run, const std::string& subject,
                       const std::string& awaited) {
    CommandLine command = commands.emplace_back(line.command(name, description), run).first;
    command.argument(subject, options.subject, subject == "FILE" ? "JSON; - for stdin" : "Its name");
    if (!awaited.empty()) command.flag("--wait", options.wait, "Wait until " + awaited);
    return command;
  };
  add("deploy", "Make or change a deployment", ctl::deploy, "FILE", "it is rolled out, or has failed")
      .flag("--dry-run", options.dry_run, "Check the file and say what it would change");
  commands.emplace_back(line.command("deployments", "List the deployments, or show one"), ctl::deployments)
      .first.arguments("NAME", options.words, "Its name");
  add("promote", "Release a deployment's canary", ctl::promote, "NAME", "it is rolled out")
      .option("--revision", "N", options.revision, "The canary's; refused if another is current");
  add("rollback", "Return a deployment to its last good revision", ctl::roll_back, "NAME", "that is rolled out")
      .option("--revision", "N", options.revision, "The one to leave; required straight after a rollback");
  add("undeploy", "Remove a deployment, once its matches have ended", ctl::undeploy, "NAME", "its servers have left");
  CommandLine scale = add("scale", "Change how many servers a deployment keeps", ctl::scale, "NAME", "");
  scale.option("--ready", "N|N%", options.ready, "Idle servers, or their share of all");
  scale.option("--min", "N", options.min, "The fewest servers");
  scale.option("--max", "N", options.max, "The most servers");
  scale.option("--location", "ID", options.location, "Only there");

  commands.emplace_back(line.command("nodes", "List the machines that run fleet-node"), ctl::nodes);
  add("drain", "Move a node's servers away, once their matches have ended", ctl::drain, "NODE", "it has no server")
      .flag("--undo", options.undo, "Let it take servers again");
}

void declare_upkeep(CommandLine& node, ctl::Options& options, Commands& commands) {
  const auto add = [&](const std::string& name, const std::string& description, Run run) {
    CommandLine command = commands.emplace_back(node.command(name, description), run).first;
    command.argument("NODE", options.subject, "Its id");
    return command;
  };
  add("show", "Show its slots, its install and its demos", ctl::show_node);
  CommandLine logs = add("logs", "Print its own log, or another that it keeps", ctl::node_logs);
  logs.option("--launch", "ID", options.launch, "That server's");
  logs.option("--update", "ID", options.update, "That update's");
  logs.flag("-f,--follow", options.follow, "And what is printed from now on");
  add("config", "Print its config, or change the keys that a file has", ctl::configure_node)
      .arguments("FILE", options.words, "JSON; - for stdin");
  CommandLine update = add("update", "Install or update its game", ctl::update_install);
  update.option("--mode", "MODE", options.mode, "update, which is the default, verify or reinstall");
  update.flag("--no-wait", options.no_wait, "Only begin it");
  add("check-build", "Have it look for a newer build now", ctl::check_build);
  for (CommandLine command : {add("image", "Switch the image of its later launches", ctl::switch_image),
                              add("self-update", "Replace its programs, while its games run on", ctl::update_node)}) {
    command.argument("IMAGE", options.image, "For the command in the node's config");
    command.flag("--no-pull", options.no_pull, "Only if the node has it");
    command.flag("--wait", options.wait, "Wait for the outcome");
  }
  add("reserve", "Keep a slot from launches for a minute", ctl::reserve_slot).argument("SLOT", options.slot, "Its id");
  CommandLine demo = add("delete-demo", "Delete a demo", ctl::delete_demo);
  demo.argument("SLOT", options.slot, "Its slot's id");
  demo.argument("FILE", options.file, "Its name");
}

void declare_launches(CommandLine& node, ctl::Options& options, Commands& commands) {
  const auto add = [&](const std::string& name, const std::string& description, Run run) {
    CommandLine command = commands.emplace_back(node.command(name, description), run).first;
    command.argument("LAUNCH", options.launch, "Its id, or its match's");
    return command;
  };
  CommandLine start = commands.emplace_back(node.command("start", "Launch its own game"), ctl::start_launch).first;
  start.argument("NODE", options.subject, "Its id");
  start.argument("FILE", options.file, "The launch, as JSON; - for stdin");
  start.option("--id", "UUID", options.launch, "Default: a new one");
  start.flag("--restore", options.restore, "Play the match on from its newest backup");
  start.flag("--wait", options.wait, "Wait until players can join");
  commands.emplace_back(node.command("launches", "List the newest launches, or show one"), ctl::launches)
      .first.arguments("LAUNCH", options.words, "Its id, or its match's");
  add("stop", "Stop a launch now, whoever plays on it", ctl::stop_launch);
  add("status", "Ask a launch's game how it stands", ctl::launch_status);
  add("console", "Run a command in a launch's console", ctl::launch_console)
      .arguments("COMMAND", options.words, "Put -- first if it has dashes");
  add("start-match", "End a match's warmup", ctl::start_match);
  add("restore-round", "Play a match on from an earlier round", ctl::restore_round)
      .argument("ROUND", options.round, "From 1");
  add("backup", "Print a match's newest backup", ctl::print_backup);
}

CommandLine declare_dev(CommandLine& line, ctl::DevOptions& options) {
  CommandLine dev = line.command("dev", "Run a local fleet: dev [-- GAME [ARG...]], where {port} is each server's");
  dev.option("--deploy", "FILE", options.deployment, "Instead of GAME: run a node, and deploy this");
  dev.option("--servers", "N", options.servers, "Default 1; with --deploy, the node's slots, and 16");
  dev.option("--config", "FILE", options.config, "The agents' config file");
  dev.option("--listen", "HOST:PORT", options.listen, "Discovery's; default 127.0.0.1:9350");
  dev.option("--port", "N", options.first_port, "The first game's port; default 7777, 0 for free ones");
  dev.option("--sdk-port", "N", options.first_sdk_port, "The first SDK port; default free ones, or 9358 with no GAME");
  dev.after_dashes(options.game);
  return dev;
}

Result<ctl::Target> find_target(const Flags& flags) {
  ctl::Target target = flags.target;
  const auto token = io::read_secret("FLEET_TOKEN", flags.token_file);
  if (!token) return token.error();
  target.token = *token;
  if (target.url.ends_with('/')) target.url.pop_back();
  // Its token goes to no other Discovery than its own.
  if (const auto dev = ctl::read_dev_file();
      dev && (target.url.empty() || (target.url == dev->url && target.token.empty()))) {
    target.url = dev->url;
    target.token = dev->token;
  }
  if (target.token.empty()) return Error{"start `fleetctl dev`, or give --discovery and set FLEET_TOKEN"};
  if (target.url.empty()) target.url = "http://127.0.0.1:9350";
  if (const auto url = parse_url(target.url); !url) return Error{"--discovery " + url.error().message};
  return target;
}

Result<> run_chosen(const Commands& commands, const Flags& flags) {
  const auto target = find_target(flags);
  if (!target) return ctl::usage(target.error().message);
  ctl::Client client(*target);
  return std::ranges::find_if(commands, [](const auto& command) { return command.first.was_chosen(); })
      ->second(client, flags.options);
}

}  // namespace

int main(int argc, char** argv) {
  io::prepare_process();

  Flags flags;
  Commands commands;
  CommandLine line(kProgram, "Try a fleet on this machine, or look after a real one.", kExamples);
  line.option("--discovery", "URL", flags.target.url, "Discovery's base URL");
  line.option("--token-file", "FILE", flags.token_file, "The token, if not in FLEET_TOKEN");
  line.option("--ca-file", "FILE", flags.target.ca_file, "Certificates to trust, instead of the system's");
  line.option("--app", "ID", flags.target.app, "Default: the token's");
  line.flag("--json", flags.options.json, "Print Discovery's answer, for scripts");
  const CommandLine dev = declare_dev(line, flags.dev);
  declare_deployments(line, flags.options, commands);
  CommandLine node = line.command("node", "Look after one node, and launch its own game");
  declare_upkeep(node, flags.options, commands);
  declare_launches(node, flags.options, commands);
  CommandLine importing = line.command("import", "Print an Agones Fleet and its FleetAutoscaler as a deployment");
  importing.arguments("FILE", flags.options.words, "YAML; - for stdin");
  importing.option("--fleet", "NAME", flags.options.subject, "Which one, if the files have several");
  declare_operations(line, flags.options, commands);
  declare_matches(line, flags.options, commands);
  declare_history(line, flags.options, commands);
  commands
      .emplace_back(line.command("mcp", "Serve the fleet to an assistant, as an MCP server on stdin and stdout"),
                    ctl::serve_mcp)
      .first.flag("--allow-writes", flags.options.allow_writes, "Also offer update_fleet, which changes the config");
  CommandLine token =
      line.command("token", "Make tokens").command("new", "Make one, with its entry for Discovery's config");
  token.repeated("--scope", "SCOPE", flags.options.scopes, ctl::kScopeChoices);
  token.option("--name", "TEXT", flags.options.token_name, "For Discovery's logs and metrics");
  if (const auto status = line.parse(argc, argv)) return *status;

  const Result<> outcome = dev.was_chosen()         ? ctl::run_dev(flags.dev)
                           : importing.was_chosen() ? ctl::import_fleet(flags.options)
                           : token.was_chosen()     ? ctl::new_token(flags.options)
                                                    : run_chosen(commands, flags);
  return outcome ? 0
                 : cli::fail(kProgram, line.blame(outcome.error().message),
                             outcome.error().code == "usage" ? cli::kUsageError : 1);
}
