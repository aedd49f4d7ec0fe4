#include "node/node.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <csignal>

#include "base/metrics_text.h"
#include "io/log.h"
#include "io/process.h"
#include "net/sha256.h"
#include "net/websocket.h"

namespace fleet::node {

namespace {

State with_running(const Agents& agents, State state) {
  agents.add_running(state);
  return state;
}

}  // namespace

Node::Node(io::Loop& loop, const Settings& settings, State earlier)
    : loop_(loop),
      settings_(settings),
      bin_(settings.state_dir + "/discarded"),
      builds_(loop, bin_, settings.state_dir + "/builds"),
      agents_(loop, settings),
      link_(loop, *this, with_running(agents_, std::move(earlier)), host(), io::random_seed()),
      logs_(loop, link_.dialler(), bin_, link_.slots().state(), settings.state_dir),
      resources_(link_.dialler()),
      meter_(settings.state_dir),
      tick_(loop),
      download_tick_(loop),
      tidying_(loop) {
  resources_.add(meter_.sample(loop.now()));
  tick_.every(wire::kTickPeriod, [this] {
    resources_.add(meter_.sample(loop_.now()));
    link_.report_status();
  });
  slots_changed();
  link_.dialler().start();
}

NodeLink::Host Node::host() {
  const Url& url = settings_.discovery;
  const auto own_hash = net::sha256_of_file("/proc/self/exe");
  return {.identity = settings_.identity,
          .layout = settings_.layout,
          .dial = [this](std::function<void(Dialled)> done) { dial(std::move(done)); },
          .note = [](const Note& note) { log::write(note.level, note.text); },
          .description = process::describe_host(),
          .controller = {{"host", url.host_header()},
                         {"tls", url.tls},
                         {"socket_path", url.target},
                         {"events_path", "/api/node/events"}},
          .binary_hash = own_hash ? *own_hash : net::sha256_hex(""),
          .lease =
              [this](const Json& frame) {
                if (frame["type"] == "watch_logs") logs_.watch(frame);
                if (frame["type"] == "watch_resources") resources_.watch(frame["replay"].is_true(), loop_.now());
              },
          .welcomed =
              [this] {
                // Leases belong to the socket that asked for them.
                logs_.end_leases();
                resources_.end_lease();
              },
          .exited = [this](const wire::LaunchExit& exit) { ++exits_[static_cast<size_t>(exit.reason)]; },
          .slots_changed = [this] { slots_changed(); }};
}

void Node::dial(std::function<void(Dialled)> done) {
  const auto token = settings_.token();
  if (!token) return loop_.post([done, token] { done({.problem = token.error().message}); });
  const net::Headers headers = {{"Authorization", "Bearer " + *token},
                                {std::string(wire::kNodeProtocolHeader), std::string(wire::kNodeProtocolVersion)}};
  net::dial_websocket(
      loop_, {settings_.discovery, settings_.tls, headers, wire::kMaxFrameToAgent, discovery::Dialler::kUpgradeTimeout},
      std::move(done));
}

void Node::slots_changed() {
  const auto runs = [](const auto& entry) { return entry.second.process.has_value(); };
  builds_.limit_downloads(std::ranges::any_of(link_.slots().state().tenants, runs) ? settings_.paced_bytes_per_second
                                                                                   : 0);
  if (!tidying_.armed()) tidying_.after(0ms, [this] { logs_.launches_changed(); });
}

wire::NodeStatus Node::status() {
  const Result<> room = check_disk(settings_.state_dir);
  return {room ? "" : room.error().message, builds_.describe_fetches()};
}

// A game may use either protocol, on either family.
bool Node::is_free(uint16_t port) {
  constexpr int kOn = 1;
  const sockaddr_in6 newer{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const sockaddr_in older{.sin_family = AF_INET, .sin_port = htons(port)};
  for (const int type : {SOCK_DGRAM, SOCK_STREAM}) {
    for (const int family : {AF_INET, AF_INET6}) {
      const io::Fd probe(socket(family, type | SOCK_CLOEXEC, 0));
      if (type == SOCK_STREAM) setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
      const int bound = family == AF_INET ? bind(probe.get(), reinterpret_cast<const sockaddr*>(&older), sizeof older)
                                          : bind(probe.get(), reinterpret_cast<const sockaddr*>(&newer), sizeof newer);
      if (bound != 0 && errno == EADDRINUSE) return false;
    }
  }
  return true;
}

void Node::fetch(const wire::Build& build, std::function<void(const Result<>&)> done) {
  builds_.fetch(build, std::move(done));
  if (!download_tick_.armed()) download_tick_.after(250ms, [this] { report_downloads(); });
}

void Node::report_downloads() {
  link_.report_status();
  if (!builds_.describe_fetches().empty()) download_tick_.after(1s, [this] { report_downloads(); });
}

Result<ProcessId> Node::start(const Tenant& tenant, const wire::Order& order) {
  Result<ProcessId> process =
      agents_.start(tenant, order, tenant.build.empty() ? order.recipe.build.path : builds_.path_of(tenant.build));
  if (process) ++starts_;
  return process;
}

void Node::terminate(const Tenant& tenant, bool by_force) { agents_.signal(tenant, by_force ? SIGKILL : SIGTERM); }

std::string Node::metrics() {
  const Slots& slots = link_.slots();
  std::array<size_t, wire::kSlotStates.size()> counts{};
  for (size_t slot = 0; slot < slots.layout().slots; ++slot) ++counts[static_cast<size_t>(slots.status(slot).state)];
  const wire::NodeStatus now = status();

  MetricsText out;
  out.gauge("fleet_node_build_info", "The node's version.").sample(1, {{"version", FLEET_VERSION}});
  out.gauge("fleet_node_link_up", "1 while connected to Discovery.").sample(link_.dialler().online());
  out.gauge("fleet_node_available", "1 while it has the disk space to take launches.").sample(now.unavailable.empty());
  out.gauge("fleet_node_downloads", "Builds that are being downloaded or unpacked.").sample(now.downloads.size());
  out.gauge("fleet_node_slots", "Slots by state.");
  for (size_t state = 0; state < counts.size(); ++state) {
    out.sample(counts[state], {{"state", wire::kSlotStates[state]}});
  }
  out.counter("fleet_node_server_starts_total", "Agents started.").sample(starts_);
  out.counter("fleet_node_server_exits_total", "Launches that have ended.");
  for (size_t reason = 0; reason < exits_.size(); ++reason) {
    out.sample(exits_[reason], {{"reason", wire::kLaunchEnds[reason]}});
  }
  return out.text();
}

}  // namespace fleet::node
