#pragma once

#include <unordered_map>

#include "base/token_bucket.h"
#include "io/log.h"
#include "net/proxies.h"
#include "service/api/event_streams.h"
#include "service/api/handlers.h"
#include "service/api/limits.h"
#include "service/api/streams.h"

namespace fleet::api {

enum class Needs : uint8_t;

// Discovery's front door: finds a request's route, checks its token, and hands it on.
class Api {
 public:
  static constexpr size_t kMaxTrackedAddresses = 65'536;

  struct Settings {
    Limits limits;
    double public_rate = 0;  // Requests a second from one address without a valid token, or 0 for any number.
    net::TrustedProxies proxies;
  };

  Api(service::Service& service, providers::ControlPlane& control, history::Deliveries& webhooks, Apps apps,
      Settings settings);

  void handle(const std::shared_ptr<net::HttpExchange>& exchange);
  size_t body_limit(const net::HttpExchange& exchange) const;
  void reload(Apps apps);
  const Apps& apps() const { return apps_; }
  void stop_waiting();  // Ends streams, and answers calls that wait.

 private:
  struct Route;
  static const std::vector<Route>& routes();

  Call make_call(const std::shared_ptr<net::HttpExchange>& exchange);
  std::string client_address(net::HttpExchange& exchange);
  bool admit_public(Call& call);
  bool may_still(const std::string& app, const std::string& credential, Needs needs) const;
  void dispatch(const Route& route, std::vector<std::string> names, Call call, const Token* token);
  void admit_launch(Call call);
  std::optional<service::Origin> admit_socket(const Call& call, std::string_view header, std::string_view version);
  void accept_agent(const Call& call, const ServerId& only_server = {}, const std::string& address = "",
                    const std::string& deployment = "");
  void accept_node(const Call& call);
  void report_health(const Call& call) const;

  service::Service& service_;
  providers::ControlPlane& control_;
  history::Deliveries& webhooks_;
  Apps apps_;
  const Settings settings_;
  Streams streams_;
  EventStreams events_{service_.context};
  std::unordered_map<std::string, TokenBucket> public_budgets_;
  Traffic traffic_;
  log::Occasional full_;
  bool has_warned_of_proxy_ = false;
};

}  // namespace fleet::api
