// fleet-agent, from its first instruction to its last.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "agent/agent.h"
#include "agent/apart.h"
#include "config/config_file.h"
#include "io/output_stream.h"
#include "io/process.h"

namespace {

using namespace fleet;

constexpr auto kProgram = "fleet-agent";

int print_config(agent::Settings settings) {
  if (const uint16_t port = settings.local.sdk_port.value_or(0); port != 0) settings.config.integration.sdk_port = port;
  if (const uint16_t port = settings.grpc_port.value_or(0); port != 0) settings.config.integration.grpc_port = port;
  return io::write_all(STDOUT_FILENO, config::to_json(settings.config).pretty() + "\n") ? 0 : 1;
}

int run(agent::Settings settings, const cli::CommandLine& line) {
  io::Loop loop;
  agent::Agent agent(loop, std::move(settings));
  loop.on_signals({SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2, process::LaunchFolder::kNewsSignal},
                  [&](int signal) { agent.signalled(signal); });
  if (const Result<> started = agent.start(); !started) {
    return cli::fail(kProgram, line.blame(started.error().message), cli::status_for(started.error()));
  }
  loop.run();
  return agent.exit_status();
}

int start(const agent::Flags& flags, const cli::CommandLine& line) {
  Result<> begun = agent::give_up_root(flags);
  if (begun) begun = flags.log.start_log(kProgram);
  auto settings = begun ? agent::load_settings(flags) : begun.error();
  if (!settings) return cli::fail(kProgram, line.blame(settings.error().message), cli::kUsageError);
  if (flags.check_config) return print_config(std::move(*settings));

  prctl(PR_SET_DUMPABLE, 0);  // So that a game of the same user cannot read our memory or our environment.
  return io::finish_process(run(std::move(*settings), line));
}

}  // namespace

int main(int argc, char** argv) {
  io::prepare_process();
  io::raise_open_file_limit();

  if (const Result<> loaded = agent::load_launch_environment(); !loaded) {
    return cli::fail(kProgram, loaded.error().message, 1);
  }

  agent::Flags flags;
  const cli::CommandLine line = agent::declare(flags);
  if (const auto status = line.parse(argc, argv)) return *status;
  if (flags.launch_dir.empty()) return start(flags, line);

  const process::LaunchFolder folder(flags.launch_dir);
  folder.mark_this_process();
  io::OutputStream::rotate(folder.log(), folder.older_log(), process::LaunchFolder::kLogBytes);
  const int status = start(flags, line);
  folder.write_exit(status);
  agent::give_up_games_user();
  return status;
}
