#pragma once

#include "io/log.h"
#include "net/proxies.h"
#include "service/api/admission_queue.h"
#include "service/api/event_streams.h"
#include "service/api/handlers.h"
#include "service/api/limits.h"
#include "service/api/routes.h"
#include "service/api/streams.h"
#include "service/players/probes.h"

namespace fleet::api {

// Discovery's front door: finds a request's route, checks its token, and hands it on.
class Api {
 public:
  struct Settings {
    Limits limits;
    double public_rate = 0;  // Requests a second from one address without a valid token, or 0 for any number.
    net::TrustedProxies proxies;
  };

  Api(io::Loop& loop, service::Service& service, service::ControlPlane& control, history::WebhookDispatcher& webhooks,
      Apps apps, Settings settings);

  void handle(const std::shared_ptr<net::HttpExchange>& exchange);
  size_t room_for_links() const;
  size_t body_limit(const net::HttpExchange& exchange) const;
  void reload(Apps apps);
  void note_failed_reload() { apps_.is_stale = true; }
  const Apps& apps() const { return apps_; }
  void stop_waiting();  // Ends streams, and answers calls that wait.

 private:
  using Lane = AdmissionQueue::Lane;

  ApiCall make_call(const std::shared_ptr<net::HttpExchange>& exchange);
  std::string client_address(net::HttpExchange& exchange);
  bool admit_public(ApiCall& call);
  bool may_still(const std::string& app, const std::string& credential, Access needs) const;
  void handle_public(ApiCall call, Lane lane);
  void route(ApiCall call, std::optional<Lane> lane);
  void dispatch(const Route& route, ApiCall call, std::optional<Lane> lane);
  void serve(Special special, const ApiCall& call);
  void admit_launch(ApiCall call);
  std::optional<service::Origin> admit_socket(const ApiCall& call, std::string_view header, std::string_view version);
  void accept_agent(const ApiCall& call, const ServerId& only_server = {}, const std::string& address = "",
                    const std::string& deployment = "");
  void accept_node(const ApiCall& call);

  service::Service& service_;
  service::ControlPlane& control_;
  history::WebhookDispatcher& webhooks_;
  Apps apps_;
  uint64_t reloads_ = 0;
  Time reloaded_at_;
  const Settings settings_;
  Streams streams_;
  EventStreams events_{service_.context};
  service::Trends trends_{service_.context, service_.demand, service_.app_settings};
  players::Heartbeats heartbeats_{service_.context};
  players::Probes probes_;
  net::Beacon beacon_{service_.context.scheduler, settings_.limits.beacons};
  AdmissionQueue admission_queue_{service_.context.scheduler, settings_.limits.public_calls};
  RateLimiters by_address_;
  RateLimiters rate_limiters_;
  TrafficCounters traffic_;
  log::OncePerMinute full_;
  bool has_warned_of_proxy_ = false;
};

}  // namespace fleet::api
