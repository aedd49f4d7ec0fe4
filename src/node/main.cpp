// fleet-node, from its first instruction to its last.

#include <fcntl.h>
#include <sys/prctl.h>

#include <unistd.h>
#include <csignal>

#include "base/metrics_text.h"
#include "base/route.h"
#include "io/log.h"
#include "io/process.h"
#include "net/http_server.h"
#include "node/node.h"

namespace {

using namespace fleet;

constexpr auto kProgram = "fleet-node";

Result<node::State> load_state(const std::string& path) {
  const auto text = io::read_file(path);
  if (!text && text.error().code == "ENOENT") return node::State();
  auto state = text ? node::read_state(*text) : text.error();
  if (state) return state;
  if (state.error().code == "newer") return Error{cat(path, ": ", state.error().message), "usage"};
  log::warn(path, " is damaged (", state.error().message,
            "), and is kept as state.json.damaged; servers that run are found without it");
  std::rename(path.c_str(), (path + ".damaged").c_str());
  return node::State();
}

net::HttpResponse plain(int status, const std::string& text) { return {status, "text/plain", text + "\n"}; }

Result<> run(const node::Settings& settings) {
  const io::Fd lock(open((settings.state_dir + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock) return io::system_error("cannot write in ", settings.state_dir);
  // Of the kind that no child inherits, even for the moment before its exec.
  if (lockf(lock.get(), F_TLOCK, 0) != 0) return Error{"another fleet-node uses " + settings.state_dir};
  auto earlier = load_state(node::Node::state_path(settings));
  if (!earlier) return earlier.error();

  io::Loop loop;
  node::Node node(loop, settings, std::move(*earlier));
  std::unique_ptr<net::HttpServer> status;
  if (settings.status_listen) {
    constexpr size_t kConnections = 32;
    const auto answer = [&](const std::shared_ptr<net::HttpExchange>& call) {
      if (match_route("/metrics", call->target())) {
        return call->respond({200, MetricsText::kContentType, node.metrics()});
      }
      call->respond(match_route("/healthz", call->target()) ? plain(200, "ok")
                                                            : plain(404, "try /healthz or /metrics"));
    };
    auto opened = net::HttpServer::open(loop, *settings.status_listen, nullptr, kConnections, {answer, plain});
    if (!opened) return Error{"--status-listen: " + opened.error().message, opened.error().code};
    status = std::move(*opened);
    log::info("status on port ", status->port());
  }
  loop.on_signals({SIGTERM, SIGINT, SIGQUIT}, [&](int signal) {
    log::info("stopping on ", io::signal_name(signal), "; the games run on");
    node.stop(io::signal_name(signal), [&] { loop.stop(); });
  });
  loop.run();
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  io::prepare_process();
  io::raise_open_file_limit();

  node::Flags flags;
  const cli::CommandLine line = node::declare(flags);
  if (const auto status = line.parse(argc, argv)) return *status;
  const Result<> logging = flags.log.start_log(kProgram);
  const auto settings = logging ? node::load_settings(flags) : logging.error();
  if (!settings) return cli::fail(kProgram, line.blame(settings.error().message), cli::kUsageError);

  prctl(PR_SET_DUMPABLE, 0);  // So that a game of the same user cannot read our memory or our environment.
  const Result<> outcome = run(*settings);
  return io::finish_process(
      outcome ? 0 : cli::fail(kProgram, line.blame(outcome.error().message), cli::status_for(outcome.error())));
}
