// fleet-node, from its first instruction to its last.

#include <sys/prctl.h>

#include <csignal>

#include "base/metrics_text.h"
#include "base/route.h"
#include "io/log.h"
#include "io/process.h"
#include "net/beacon.h"
#include "net/plain_answer.h"
#include "node/ankor/programs.h"
#include "node/node.h"
#include "node/overlay.h"

namespace {

using namespace fleet;

constexpr auto kProgram = "fleet-node";
constexpr size_t kStatusConnections = 32;

using net::plain_answer;

net::HttpResponse answer_health(const Result<>& health) {
  return health ? plain_answer(200, "ok") : plain_answer(503, health.error().message);
}

// For the flag --NAME-listen. Null if that was not given.
Result<std::unique_ptr<net::HttpServer>> open_server(io::Loop& loop, std::string_view name,
                                                     const std::optional<HostPort>& address, size_t connections,
                                                     const auto& answer) {
  if (!address) return {};
  auto opened = net::HttpServer::open(loop, *address, nullptr, connections, {answer, plain_answer});
  if (!opened) return Error{cat("--", name, "-listen: ", opened.error().message), opened.error().code};
  log::info(name, " on port ", (*opened)->port());
  return opened;
}

Result<node::Node::StopReason> serve(const node::Settings& settings, const std::string& trial_problem) {
  node::StateFolder state_folder(settings.state_dir);
  if (const Result<> claimed = state_folder.claim(); !claimed) return claimed.error();
  auto saved = node::load_saved(settings);
  if (!saved) return saved.error();
  saved->images.trial_problem = trial_problem;

  io::Loop loop;
  node::Node node(loop, settings, state_folder, *saved);
  const auto answer_status = [&](const std::shared_ptr<net::HttpExchange>& call) {
    if (match_route("/healthz", call->target())) return call->respond(answer_health(node.health()));
    if (!match_route("/metrics", call->target())) return call->respond(plain_answer(404, "try /healthz or /metrics"));
    call->respond({200, MetricsText::kContentType, node.metrics()});
  };
  const auto status_server = open_server(loop, "status", settings.status_listen, kStatusConnections, answer_status);
  if (!status_server) return status_server.error();

  net::Beacon beacon(loop, net::Beacon::kMaxSockets);
  const auto answer_player = [&](const std::shared_ptr<net::HttpExchange>& call) {
    if (!call->wants_websocket()) return call->respond(plain_answer(400, "this is a WebSocket"));
    beacon.accept(*call, call->peer_address());
  };
  const auto beacon_server =
      open_server(loop, "beacon", settings.beacon_listen, net::Beacon::kMaxSockets, answer_player);
  if (!beacon_server) return beacon_server.error();

  loop.on_signals({SIGTERM, SIGINT, SIGQUIT}, [&](int signal) {
    log::info("stopping on ", io::signal_name(signal), "; the games run on");
    node.stop(io::signal_name(signal));
  });
  if (const Result<> started = node.start(); !started) return started.error();
  loop.run();
  return node.stop_reason();
}

// Gives the exit status. After a self-update that has failed, or the loss of its files, it serves again.
Result<int> run(const node::Settings& settings, const node::ankor::Programs::Arguments& arguments) {
  const node::ankor::Programs programs(settings.state_dir);
  if (!settings.is_on_trial) programs.hand_over(arguments);
  for (Error trial; trial.code != "stopped";) {
    const auto stop_reason = serve(settings, trial.message);
    if (!stop_reason) return stop_reason.error();
    if (stop_reason->has_lost_files) continue;
    if (stop_reason->programs_to_try.empty()) {
      return stop_reason->has_passed_trial ? node::ankor::Programs::kPassedTrial : 0;
    }
    log::info("trying the new programs; the games run on");
    trial = programs.try_out(stop_reason->programs_to_try, arguments);
    log::error("the self-update has failed, and these programs stay: ", trial.message);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == node::kOverlayFlag) return node::run_in_overlay({argv + 2, argv + argc});
  io::prepare_process();
  io::raise_open_file_limit();

  node::Flags flags;
  const cli::CommandLine line = node::declare(flags);
  if (const auto status = line.parse(argc, argv)) return *status;
  const Result<> logging = flags.log.start_log(kProgram);
  const auto settings = logging ? node::load_settings(flags) : logging.error();
  if (!settings) return cli::fail(kProgram, line.blame(settings.error().message), cli::kUsageError);

  prctl(PR_SET_DUMPABLE, 0);  // So that a game of the same user cannot read our memory or our environment.
  const Result<int> outcome = run(*settings, {argv, argv + argc});
  return io::finish_process(
      outcome ? *outcome : cli::fail(kProgram, line.blame(outcome.error().message), cli::status_for(outcome.error())));
}
