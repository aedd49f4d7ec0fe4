#pragma once

#include <list>

#include "base/backoff.h"
#include "base/metrics_text.h"
#include "service/fleet/cluster.h"
#include "service/history/webhook.h"

namespace fleet::history {

// Posts each app's events to its webhooks, from the instance that leads the app. The store has how far each has come,
// so an event may be sent twice after a failover, and never not at all.
class Deliveries {
 public:
  static constexpr size_t kConnections = 8;  // These three are for each webhook.
  static constexpr size_t kMaxOpenEvents = 256;
  static constexpr size_t kMaxOpenBytes = 8 << 20;

  Deliveries(io::Loop& loop, service::Context& context, service::Cluster& cluster);
  ~Deliveries();

  void configure(const std::vector<Webhook>& webhooks);
  void add_metrics(const std::string& app, MetricsText& out) const;

 private:
  class Receiver;

  io::Loop& loop_;
  service::Context& context_;
  service::Cluster& cluster_;
  std::map<std::string, wire::ByName<std::shared_ptr<Receiver>>> receivers_;  // By app.
  Timer tick_;
};

}  // namespace fleet::history
