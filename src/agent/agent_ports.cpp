// The ports that the agent serves and the ones that it uses, on a host that it may share with other agents.

#include <unistd.h>

#include "agent/agent.h"
#include "io/log.h"
#include "io/process.h"
#include "sdk_grpc/service.h"
#include "sdk_http/routes.h"
#include "sdk_playfab/routes.h"

namespace fleet::agent {

namespace {

using Topic = session::Server::Topic;
using Owner = game::PortOwner::Owner;

constexpr size_t kMaxConnections = 2 * sdk::Watchers::kMaxWatchers;

}  // namespace

// Half of them may be watchers, which take a second descriptor.
size_t Agent::connections_allowed() {
  constexpr size_t kKeptForTheRest = 256;  // The game, the link, probes, a wipe's descent, and a burst of accepts.
  const size_t limit = io::open_file_limit();
  const size_t allowed = std::min(kMaxConnections, (limit - std::min(kKeptForTheRest, limit / 2)) * 2 / 3);
  if (allowed < kMaxConnections) {
    log::info("the limit of ", limit, " open files (ulimit -n) allows ", allowed, " SDK connections");
  }
  return allowed;
}

// The SDK asks for no token, and every server on the machine shares its loopback.
void Agent::keep_neighbours_off(net::Listener& listener) {
  if (settings_.flags.run_as.empty()) return;
  listener.admit_only([this](int connection) {
    const std::optional<uint32_t> user = game::user_of_caller(connection);
    if (user == geteuid() || user == 0) return true;
    strangers_.warn(io::now(), "refusing an SDK call from ",
                    user ? cat("user ", *user, ", who is not this game's")
                         : "a caller that hung up at once: it must wait for the answer");
    return false;
  });
}

Result<> Agent::open_endpoint() {
  if (!config_.integration.agones_sdk) return {};
  const HostPort address{"127.0.0.1", settings_.local.sdk_port.value_or(config_.integration.sdk_port)};
  auto server = sdk_http::ThreadedServer::open(loop_, address, {.connections = max_connections_, .timeout = 0s},
                                               [this](const sdk_http::Request& request) {
                                                 ++metrics_.sdk_requests;
                                                 const sdk::Call call(server_.access, watchers_, request.is_stale);
                                                 auto beat = sdk_playfab::answer(request, call);
                                                 return beat ? std::move(*beat) : sdk_http::answer(request, call);
                                               });
  if (!server) return server.error();
  endpoint_ = std::move(*server);
  keep_neighbours_off(endpoint_->listener());
  log::info("SDK endpoint on 127.0.0.1:", endpoint_->port());
  return {};
}

Result<> Agent::open_grpc(uint16_t port) {
  const sdk_grpc::Host host{.loop = loop_, .access = server_.access, .watchers = watchers_, .count_call = [this] {
                              ++metrics_.sdk_requests;
                            }};
  auto server = grpc::Server::open(loop_, sdk_grpc::make_service(host), {"127.0.0.1", port},
                                   std::max<size_t>(max_connections_ / 8, 1));
  if (!server) return server.error();
  grpc_ = std::move(*server);
  keep_neighbours_off(grpc_->listener());
  log::info("gRPC endpoint on 127.0.0.1:", grpc_->port());
  return {};
}

// Where we start the game, its token keeps the neighbours off. Elsewhere it is as open as the SDK's other port.
Result<> Agent::open_gamelift(uint16_t port, bool has_tls) {
  sdk_gamelift::Endpoint::Host host{
      .loop = loop_, .access = server_.access, .watchers = watchers_, .count_call = [this] {
        ++metrics_.sdk_requests;
      }};
  for (const auto& [name, local] : settings_.local.ports) host.game_ports.push_back(local);
  auto endpoint = sdk_gamelift::Endpoint::open(std::move(host), {"127.0.0.1", port}, has_tls);
  if (!endpoint) return endpoint.error();
  gamelift_ = std::move(*endpoint);
  log::info("GameLift endpoint on 127.0.0.1:", gamelift_->port());
  return {};
}

// The SDKs that use it read its number from the environment, so any port will do.
Result<> Agent::open_second_port(const config::Config& config) {
  using enum SecondPort;
  const bool has_tls = config.integration.gamelift.tls;
  const SecondPort use = !config.is_gamelift() ? grpc : has_tls ? gamelift : gamelift_without_tls;
  if (use == second_port_) return {};
  grpc_.reset();
  gamelift_.reset();
  second_port_ = use;
  if (!config.integration.agones_sdk) return {};

  const auto open_on = [&](uint16_t port) { return use == grpc ? open_grpc(port) : open_gamelift(port, has_tls); };
  const uint16_t wanted = settings_.grpc_port.value_or(config.integration.grpc_port);
  const auto is_wanted = [&](const auto& port) { return port.second == wanted; };
  const bool is_the_games = settings_.console_port() == wanted || std::ranges::any_of(settings_.local.ports, is_wanted);
  Result<> opened = is_the_games ? Error{cat("port ", wanted, " is the game's")} : open_on(wanted);
  if (opened) return {};
  log::warn(opened.error().message, use == grpc
                                        ? ", so gRPC takes a free port, which a game finds in AGONES_SDK_GRPC_PORT"
                                        : ", so GameLift's socket takes a free port");
  opened = open_on(0);
  if (opened) return {};
  if (use == grpc) {
    log::error("the game runs without gRPC: ", opened.error().message);
    return {};
  }
  second_port_ = unopened;
  return opened;
}

// A stock SDK that is given no port calls the usual one, where its Shutdown() would end a neighbour's match.
bool Agent::may_run_without_endpoint(const Error& why) {
  if (!settings_.setup.wraps_game || config_.requires_ready()) {
    log::error(why.message, "; give each agent on this host its own SDK port, or use --sdk-port 0");
    return false;
  }
  server_.access([&](session::Server& server) {
    server.set_notice(Topic::endpoint, cat("the game runs without an SDK endpoint: ", why.message,
                                           ". If it has an SDK, its calls may reach another server and end that one's "
                                           "match: use --sdk-port 0"));
  });
  return true;
}

bool Agent::game_has_port() {
  const Owner owner = game_port_.find();
  const bool is_anothers = settings_.setup.wraps_game && (owner == Owner::stranger || owner == Owner::starter);
  const std::string notice = cat("port ", settings_.game_port().value_or(0),
                                 " belongs to another process than this game, so the port check does not pass");
  server_.access([&](session::Server& server) { server.set_notice(Topic::port, is_anothers ? notice : ""); });
  return owner != Owner::nobody && !is_anothers;
}

// Whoever started us may offer a console on purpose. It cannot be a neighbour's game, which is what must not be
// stopped.
Result<> Agent::check_console_owner() {
  const config::Console& console = config_.console;
  if (!settings_.setup.wraps_game || console.external || !game::is_this_machine(console.host)) return {};
  const std::string notice = console_port_.find() != Owner::stranger
                                 ? ""
                                 : cat("console port ", settings_.console_port().value_or(0),
                                       " belongs to another process than this game, so it is not used: give each "
                                       "server its own console.port");
  server_.access([&](session::Server& server) { server.set_notice(Topic::console, notice); });
  return notice.empty() ? Result<>() : Error{notice};
}

}  // namespace fleet::agent
