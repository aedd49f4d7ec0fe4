#pragma once

#include <algorithm>

#include "io/log.h"
#include "net/beacon.h"
#include "net/proxies.h"
#include "service/api/apps.h"
#include "service/api/event_streams.h"
#include "service/api/rate_limiters.h"
#include "service/api/streams.h"
#include "service/api/trends.h"
#include "service/control_plane.h"
#include "service/history/webhook_dispatcher.h"
#include "service/players/probes.h"

namespace fleet::api {

struct Access;

// How the descriptors that the process may open are shared out, so that agents cannot take those that /health needs.
struct Limits {
  static constexpr size_t kKeptForFiles = 64;
  static constexpr size_t kMaxStreams = 512;

  constexpr explicit Limits(size_t open_files, size_t most_connections = net::HttpServer::kMaxConnections) {
    const size_t sockets = open_files - std::min(kKeptForFiles, open_files / 2);
    connections = std::min(most_connections, sockets / 4);
    streams = std::min(kMaxStreams, connections / 2);
    waiters = std::min(service::Demand::kMaxWaiters, connections / 4);
    public_calls = connections / 8;
    beacons = std::min(net::Beacon::kMaxSockets, connections / 16);
    agents = std::min(service::AgentGateway::kMaxSockets, sockets - connections);
  }

  size_t connections = 0;
  size_t streams = 0;       // These three are among the connections.
  size_t waiters = 0;       // For servers, and as many for tickets.
  size_t public_calls = 0;  // That wait for their turn, and as many for their refusal.
  size_t beacons = 0;
  size_t agents = 0;  // And nodes.
};

struct TrafficCounters {
  std::map<int, uint64_t> responses;              // By status.
  wire::ByName<wire::ByName<uint64_t>> requests;  // By app, then by the name of their token.
  uint64_t sockets_refused = 0;                   // For want of the store, or of room.
};

// One instance of Discovery as its routes see it: the core, the config, and the parts that need real sockets.
class Discovery {
 public:
  // No file lists a launch's token, so its credential is this and its node's id.
  static constexpr std::string_view kLaunchCredential = "launch on ";

  struct Settings {
    Limits limits;
    double public_rate = 0;  // Requests a second from one address without a valid token, or 0 for any number.
    net::TrustedProxies proxies;
  };

  Discovery(io::Loop& loop, service::Service& its_service, service::ControlPlane& its_control, Apps apps,
            Settings its_settings);

  const Apps& apps() const { return apps_; }
  void reload(Apps apps);  // It closes the sockets and streams whose tokens have gone.
  void note_failed_reload() { apps_.is_stale = true; }
  uint64_t reloads() const { return reloads_; }
  Time reloaded_at() const { return reloaded_at_; }
  bool is_still_good(const std::string& app, const std::string& credential, const Access& access) const;

  std::string client_address(net::HttpExchange& exchange);
  bool is_from_untrusted_proxy(net::HttpExchange& exchange) const;
  size_t room_for_links() const;
  void stop_waiting();  // Ends streams, and answers calls that wait.

  service::Service& service;
  service::ControlPlane& control;
  const Settings settings;
  history::WebhookDispatcher webhooks;
  Streams streams{service, settings.limits.streams};
  EventStreams events{service.context};
  service::Trends trends{service.context, service.demand, service.app_settings};
  players::Heartbeats heartbeats{service.context};
  players::Probes probes;
  net::Beacon beacon{service.context.scheduler, settings.limits.beacons};
  RateLimiters rate_limiters;
  TrafficCounters traffic;
  log::OncePerMinute full_warning;

 private:
  Apps apps_;
  uint64_t reloads_ = 0;
  Time reloaded_at_;
  bool has_warned_of_proxy_ = false;
};

}  // namespace fleet::api
