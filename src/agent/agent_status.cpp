// /healthz, /readyz and /metrics.

#include "agent/agent.h"
#include "base/field.h"
#include "base/metrics_text.h"
#include "base/route.h"
#include "io/log.h"

namespace fleet::agent {

namespace {

std::string format_metrics(const wire::Status& status, uint64_t starts, const Metrics& metrics) {
  MetricsText out;
  out.gauge("fleet_agent_build_info", "The agent's version.").sample(1, {{"version", FLEET_VERSION}});
  out.gauge("fleet_agent_state", "1 for the server's state, with the reason if it is draining.");
  out.sample(1, {{"state", name_of(status.lifecycle.state, wire::kStates)},
                 {"reason", name_of(status.lifecycle.reason, wire::kReasons)}});
  out.gauge("fleet_agent_usage", "Each counter's count.");
  for (const auto& [name, counter] : status.counters) out.sample(counter.count, {{"name", name}});
  out.gauge("fleet_agent_capacity", "Each counter's capacity.");
  for (const auto& [name, counter] : status.counters) out.sample(counter.capacity, {{"name", name}});
  out.gauge("fleet_agent_sessions", "Running sessions.").sample(status.sessions.size());
  out.gauge("fleet_agent_backfills", "Live backfills.").sample(status.backfills.size());
  out.gauge("fleet_agent_holds", "Live seat holds.").sample(status.holds.size());
  out.gauge("fleet_agent_link_up", "1 while connected to Discovery.").sample(metrics.linked.load());
  out.counter("fleet_agent_link_connections_total", "Connections that Discovery welcomed.")
      .sample(metrics.link_connections.load());
  out.counter("fleet_agent_sdk_requests_total", "Requests to the SDK endpoint.").sample(metrics.sdk_requests.load());
  out.counter("fleet_agent_game_starts_total", "Game processes started.").sample(starts);
  out.counter("fleet_agent_game_exits_total", "Game processes ended.");
  for (size_t i = 0; i < metrics.exits.size(); ++i) {
    out.sample(metrics.exits[i].load(), {{"reason", wire::kExitReasons[i]}});
  }
  out.counter("fleet_agent_output_dropped_bytes_total", "Game output lost to a stalled reader.")
      .sample(metrics.dropped_output_bytes.load());
  out.gauge("fleet_agent_spool_bytes", "Match files waiting in the spool.").sample(metrics.spool_bytes.load());
  return out.text();
}

sdk_http::Response answer_status(const sdk_http::Request& request, const session::Access& access,
                                 const Metrics& metrics) {
  wire::Status status;
  uint64_t starts = 0;
  access([&](const session::Server& server) {
    status = server.status();
    starts = server.starts();
  });
  if (match_route("/healthz", request.target)) return {200, Json{{"status", "ok"}}.dump()};
  if (match_route("/metrics", request.target)) {
    return {200, format_metrics(status, starts, metrics), MetricsText::kContentType};
  }
  if (!match_route("/readyz", request.target)) return sdk_http::refusal(404, "try /healthz, /readyz or /metrics");
  const Json whole = to_json(status);
  return {status.lifecycle.state == wire::State::draining ? 503 : 200,
          Json{{"state", whole["state"]}, {"reason", whole["reason"]}, {"detail", whole["detail"]}}.dump()};
}

}  // namespace

Result<> Agent::open_status() {
  if (!settings_.status_listen) return {};
  auto server = sdk_http::ThreadedServer::open(
      loop_, *settings_.status_listen, kStatusLimits,
      [this](const sdk_http::Request& request) { return answer_status(request, server_.access, metrics_); });
  if (!server) return Error{"--status-listen: " + server.error().message, server.error().code};
  status_server_ = std::move(*server);
  log::info("status on port ", status_server_->port());
  return {};
}

}  // namespace fleet::agent
