#include "agent/membership.h"

#include <sys/socket.h>

#include "io/log.h"
#include "io/process.h"
#include "net/address.h"
#include "net/websocket.h"

namespace fleet::agent {

namespace {

process::ResourceMeter::Scope scope_of(const Settings& settings) {
  using enum process::ResourceMeter::Scope;
  if (!settings.setup.wraps_game) return disk_only;  // Our own figures would pass for the game's.
  return settings.has_own_cgroup() ? cgroup : processes;
}

}  // namespace

Membership::Membership(io::Loop& loop, const Settings& settings, discovery::Link::Host host, const Task& on_tick)
    : link(loop, complete(loop, settings, std::move(host)), io::random_seed()),
      game_log(loop, link.dialler(), "server"),
      artifacts(loop, link.dialler()),
      agent_log_(loop, link.dialler(), "agent"),
      resources_(link.dialler()),
      meter_(scope_of(settings), settings.config.game.root.empty() ? "." : settings.config.game.root),
      tick_(loop) {
  log::set_tap([this, &loop](Level level, const std::string& line) {
    loop.post([this, level, line] { agent_log_.add(line, io::now(), level); });
  });
  resources_.add(meter_.sample(loop.now()));
  tick_.every(wire::kTickPeriod, [this, &settings, on_tick] {
    on_tick();
    resources_.add(meter_.sample(io::now()));
    if (link.online()) return;
    const auto now = settings.upstream();
    if (now && (now->token != dialled_.token || now->url.server != dialled_.url.server)) link.dialler().dial_now();
  });
}

Membership::~Membership() { log::set_tap(nullptr); }

void Membership::redial_over(session::IpFamily family) {
  const bool is_v4 = family == session::IpFamily::v4;
  preferred_family_ = is_v4 ? AF_INET : AF_INET6;
  const bool is_named = !net::IpAddress::parse(dialled_.url.server.host);
  if (!link.online() || !is_named) return;
  log::info("dialling Discovery again, over ", is_v4 ? "IPv4" : "IPv6", " if its name has such an address");
  link.dialler().move();
}

discovery::Link::Host Membership::complete(io::Loop& loop, const Settings& settings, discovery::Link::Host host) {
  host.dial = [this, &loop, &settings](std::function<void(Dialled)> done) {
    const auto upstream = settings.upstream();
    if (!upstream) return loop.post([done, upstream] { done({.problem = upstream.error().message}); });
    dialled_ = *upstream;
    const Url& url = upstream->url;
    const net::Headers headers = {{"Authorization", "Bearer " + upstream->token},
                                  {std::string(wire::kProtocolHeader), std::string(wire::kProtocolVersion)}};
    net::dial_websocket(loop,
                        {.url = url,
                         .tls = url.tls ? settings.tls : nullptr,
                         .headers = headers,
                         .max_message_bytes = wire::kMaxFrameToAgent,
                         .timeout = discovery::Dialler::kUpgradeTimeout,
                         .preferred_family = preferred_family_},
                        std::move(done));
  };
  host.note = [](const LogEntry& note) { log::write(note.level, note.text); };
  host.lease = [this](const Json& frame) { lease(frame); };
  host.welcomed = [this, then = std::move(host.welcomed)] {
    // Leases belong to the socket that asked for them.
    game_log.end_lease();
    agent_log_.end_lease();
    resources_.end_lease();
    artifacts.resend_all();
    then();
  };
  host.description = process::describe_host();
  if (!settings.discovery) host.peer = "the node";
  return host;
}

void Membership::lease(const Json& frame) {
  if (frame["type"] == "watch_resources") resources_.watch(frame["replay"].is_true(), io::now());
  if (frame["type"] != "watch_logs") return;
  const Json& source = frame["source"]["kind"].is_null() ? frame["source"] : frame["source"]["kind"];
  (source == "agent" ? agent_log_ : game_log).watch(frame["replay_id"].text().substr(0, kMaxIdLength));
}

}  // namespace fleet::agent
