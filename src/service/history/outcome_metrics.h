#pragma once

#include "base/metrics_text.h"
#include "service/context.h"
#include "service/registry/verdict.h"

namespace fleet::history {

// How matches have gone and how long players have waited for them, by deployment and location.
class OutcomeMetrics {
 public:
  static constexpr size_t kMaxPools = 500;  // Of an app. Any more count as one, with no deployment or location.

  explicit OutcomeMetrics(service::Context& context) : context_(context) {}

  void count(const std::string& app, const Json& event);
  // The answer to an allocation, whose key for the server is `server_key`.
  service::Answered timing(const std::string& app, std::string_view server_key, service::Answered answer);

  void write(const std::string& app, MetricsText& out);

 private:
  static constexpr double kMib = 1 << 20;
  static constexpr std::array kMemoryBounds = {64 * kMib,   128 * kMib,  256 * kMib,  512 * kMib,  1024 * kMib,
                                               2048 * kMib, 4096 * kMib, 8192 * kMib, 16384 * kMib};
  static constexpr std::array kQueueBounds = {1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 300.0};
  static constexpr std::array kAllocationBounds = {0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0};

  struct Pool {
    std::array<int64_t, wire::kMatchOutcomes.size()> matches{};
    std::array<int64_t, service::kMatchTroubles.size()> troubles{};
    double crashes = 0;
    double seconds = 0;
    double cpu_seconds = 0;
    double wait_seconds = 0;
    double player_seconds = 0;
    double dropped_packets = 0;
    Histogram peak_memory{kMemoryBounds};
    Histogram queue_time{kQueueBounds};
    Histogram allocation_time{kAllocationBounds};

    void count_match(const Json& ended);
  };

  struct App {
    std::map<std::pair<std::string, std::string>, Pool> pools;
    int64_t expired_tickets = 0;
    std::map<std::string, int64_t> refusals{{"no_capacity", 0}};  // By their reason.
  };

  Pool& pool_of(const std::string& app, std::string_view deployment, std::string_view location);
  Pool& pool_of(const std::string& app, const Json& server_id);

  service::Context& context_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::history
