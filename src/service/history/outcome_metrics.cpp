#include "service/history/outcome_metrics.h"

#include "service/registry/evidence_data.h"

namespace fleet::history {

namespace {

template <size_t Size>
void count_by_name(std::array<int64_t, Size>& counts, const std::array<std::string_view, Size>& names,
                   const Json& name) {
  const auto* found = std::ranges::find(names, name.text());
  if (found != names.end()) ++counts[found - names.begin()];
}

}  // namespace

OutcomeMetrics::Pool& OutcomeMetrics::pool_of(const std::string& app, std::string_view deployment,
                                              std::string_view location) {
  auto& pools = apps_[app].pools;
  const std::pair<std::string, std::string> key(deployment, location);
  return pools.size() < kMaxPools || pools.contains(key) ? pools[key] : pools[{}];
}

OutcomeMetrics::Pool& OutcomeMetrics::pool_of(const std::string& app, const Json& server_id) {
  const service::Server* server = context_.fleets[app].find(ServerId(server_id.text()));
  return server != nullptr ? pool_of(app, server->deployment_info.deployment, server->location())
                           : pool_of(app, "", "");
}

// The figures of a server that had several matches at once would count once for each.
void OutcomeMetrics::Pool::count_match(const Json& ended) {
  count_by_name(matches, wire::kMatchOutcomes, ended["outcome"]);
  count_by_name(troubles, service::kMatchTroubles, ended["trouble"]);
  const auto usage = decode<service::UsageAnswer>(ended["usage"]);
  if (usage.is_shared) return;
  dropped_packets += static_cast<double>(usage.dropped_packets.value_or(0));
  if (!usage.cpu_seconds) return;
  seconds += usage.seconds;
  cpu_seconds += *usage.cpu_seconds;
  wait_seconds += usage.seconds * usage.wait_percent.value_or(0) / 100;
  player_seconds += usage.player_seconds.value_or(0);
  peak_memory.observe(static_cast<double>(usage.peak_memory_mb.value_or(0)) * kMib);
}

void OutcomeMetrics::count(const std::string& app, const Json& event) {
  const std::string& type = event["type"].text();
  const Json& data = event["data"];
  const auto named_pool = [&]() -> Pool& { return pool_of(app, data["deployment"].text(), data["location"].text()); };
  if (type == "match.ended") named_pool().count_match(data);
  if (type == "server.crashed") ++named_pool().crashes;
  if (type == "ticket.expired") ++apps_[app].expired_tickets;
  if (type == "ticket.matched") {
    const int64_t milliseconds = std::max<int64_t>(data["matchedAt"].integer() - data["createdAt"].integer(), 0);
    pool_of(app, data["serverId"]).queue_time.observe(static_cast<double>(milliseconds) / 1000);
  }
}

service::Answered OutcomeMetrics::timing(const std::string& app, std::string_view server_key,
                                         service::Answered answer) {
  using Clock = std::chrono::steady_clock;
  return [this, app, server_key, answer = std::move(answer), start = Clock::now()](const Result<Json>& outcome) {
    answer(outcome);
    if (!outcome) {
      constexpr size_t kMaxReasons = 50;  // An agent may give any.
      auto& refusals = apps_[app].refusals;
      const std::string reason(outcome.error().code.str());
      if (refusals.size() < kMaxReasons || refusals.contains(reason)) ++refusals[reason];
    } else if (!(*outcome)["replayed"].is_true()) {
      const std::chrono::duration<double> time = Clock::now() - start;
      pool_of(app, (*outcome)[server_key]).allocation_time.observe(time.count());
    }
  };
}

void OutcomeMetrics::write(const std::string& app, MetricsText& out) {
  // Prometheus sees no increase in a series that begins at 1, so each pool has its zeros before its first match.
  for (const auto& [id, server] : context_.fleets[app].servers()) {
    pool_of(app, server.deployment_info.deployment, server.location());
  }
  const App& own = apps_[app];
  const auto by_pool = [&](auto Pool::* figure) {
    for (const auto& [key, pool] : own.pools) {
      out.sample(pool.*figure, {{"app", app}, {"deployment", key.first}, {"location", key.second}});
    }
  };
  const auto by_name = [&](auto Pool::* counts, std::string_view label, const auto& names) {
    for (const auto& [key, pool] : own.pools) {
      for (size_t one = 0; one < names.size(); ++one) {
        if (names[one] == "running") continue;
        out.sample((pool.*counts)[one],
                   {{"app", app}, {"deployment", key.first}, {"location", key.second}, {label, names[one]}});
      }
    }
  };
  out.counter("fleet_discovery_matches_total", "Matches that have ended.");
  by_name(&Pool::matches, "outcome", wire::kMatchOutcomes);
  out.counter("fleet_discovery_troubled_matches_total", "Those whose server was the trouble.");
  by_name(&Pool::troubles, "trouble", service::kMatchTroubles);
  out.counter("fleet_discovery_game_crashes_total", "Crashes of a game, with a match or without.");
  by_pool(&Pool::crashes);
  out.counter("fleet_discovery_match_seconds_total", "Time for which matches were measured.");
  by_pool(&Pool::seconds);
  out.counter("fleet_discovery_match_cpu_seconds_total", "CPU time that they used.");
  by_pool(&Pool::cpu_seconds);
  out.counter("fleet_discovery_match_wait_seconds_total", "Time in which their busiest thread waited for a core.");
  by_pool(&Pool::wait_seconds);
  out.counter("fleet_discovery_match_player_seconds_total", "Time that players spent in them.");
  by_pool(&Pool::player_seconds);
  out.counter("fleet_discovery_match_dropped_packets_total", "UDP packets that their sockets dropped.");
  by_pool(&Pool::dropped_packets);
  out.histogram("fleet_discovery_match_peak_memory_bytes", "The most memory that each used.");
  by_pool(&Pool::peak_memory);
  out.histogram("fleet_discovery_queue_seconds", "From a ticket's making to its match.");
  by_pool(&Pool::queue_time);
  out.counter("fleet_discovery_expired_tickets_total", "Tickets that found no match.")
      .sample(own.expired_tickets, {{"app", app}});
  out.histogram("fleet_discovery_allocation_seconds", "From an allocation's request to its server, with any wait.");
  by_pool(&Pool::allocation_time);
  out.counter("fleet_discovery_refused_allocations_total", "Allocations that got no server.");
  for (const auto& [reason, count] : own.refusals) out.sample(count, {{"app", app}, {"reason", reason}});
}

}  // namespace fleet::history
