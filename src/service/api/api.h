#pragma once

#include <unordered_map>

#include "base/token_bucket.h"
#include "service/api/streams.h"

namespace fleet::api {

// Discovery's front door: finds a request's route, checks its token, and hands it on.
class Api {
 public:
  static constexpr size_t kMaxTrackedAddresses = 65'536;

  // `public_rate`: requests a second from one address without a valid token, or 0 for any number.
  Api(service::Service& service, Apps apps, int64_t public_rate);

  void handle(const std::shared_ptr<net::HttpExchange>& exchange);
  void reload(Apps apps);
  void end_streams() { streams_.end_all(); }

 private:
  struct Route;
  static const std::vector<Route>& routes();

  Call make_call(const std::shared_ptr<net::HttpExchange>& exchange);
  bool within_public_rate(const std::string& address);
  void dispatch(const Route& route, std::vector<std::string> names, Call call, const Token* token);
  void accept_agent(const Call& call);
  void report_health(const Call& call) const;

  service::Service& service_;
  Apps apps_;
  double public_rate_;
  Streams streams_;
  std::unordered_map<std::string, TokenBucket> public_budgets_;
  std::map<int, uint64_t> responses_;
};

}  // namespace fleet::api
