#pragma once

#include "io/log.h"
#include "net/beacon.h"
#include "net/proxies.h"
#include "service/api/apps.h"
#include "service/api/event_streams.h"
#include "service/api/limits.h"
#include "service/api/rate_limiters.h"
#include "service/api/streams.h"
#include "service/api/trends.h"
#include "service/control_plane.h"
#include "service/deployments/usage_watch.h"
#include "service/files/files.h"
#include "service/history/event_follower.h"
#include "service/history/outcome_metrics.h"
#include "service/history/webhook_dispatcher.h"
#include "service/players/probes.h"

namespace fleet::api {

struct Access;

struct TrafficCounters {
  std::map<int, uint64_t> responses;              // By status.
  wire::ByName<wire::ByName<uint64_t>> requests;  // By app, then by the name of their token.
  uint64_t sockets_refused = 0;                   // For want of the store, or of room.
};

// One instance of Discovery as its routes see it: the core, the config, and the parts that need real sockets.
class Discovery {
 public:
  // No file lists a launch's token, so its credential is this and its server's id.
  static constexpr std::string_view kLaunchCredential = "launch of ";

  static constexpr std::string_view kMachineCredential = "machine ";  // Likewise, with its name.

  struct Settings {
    Limits limits;
    double public_rate = 0;  // Requests a second from one address without a valid token, or 0 for any number.
    net::TrustedProxies proxies;
    files::Storage::Open files;  // Null if it has nowhere to keep them.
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
  history::OutcomeMetrics outcomes{service.context};
  deployments::UsageWatch usage{service.context, control.cache, control.deployments};
  service::Trends trends{service.context, service.demand, service.app_settings};
  players::Heartbeats heartbeats{service.context};
  players::Probes probes;
  files::Files files{service.context, control.cache, settings.files};
  net::Beacon beacon{service.context.scheduler, settings.limits.beacons};
  RateLimiters rate_limiters;
  TrafficCounters traffic;
  history::EventFollower follower;
  log::OncePerMinute full_warning;

 private:
  void record_changes(const Apps& next);

  Apps apps_;
  uint64_t reloads_ = 0;
  Time reloaded_at_;
  bool has_warned_of_proxy_ = false;
};

}  // namespace fleet::api
