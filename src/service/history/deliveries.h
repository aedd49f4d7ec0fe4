#pragma once

#include "base/metrics_text.h"
#include "service/fleet/cluster.h"
#include "service/history/receiver.h"

namespace fleet::history {

// Posts each app's events to its webhooks, from the instance that leads the app. The store has what each has yet to
// take, so an event is sent twice only if Discovery ends while it is on its way.
class Deliveries {
 public:
  Deliveries(io::Loop& loop, service::Context& context, service::Cluster& cluster);

  void configure(const std::vector<Webhook>& webhooks);
  void finish();  // This instance is stopping.
  void add_metrics(const std::string& app, MetricsText& out) const;

 private:
  io::Loop& loop_;
  service::Context& context_;
  service::Cluster& cluster_;
  std::map<std::string, wire::ByName<std::shared_ptr<Receiver>>> receivers_;  // By app.
  Timer tick_;
};

}  // namespace fleet::history
