#pragma once

#include "base/metrics_text.h"
#include "service/history/webhook_sender.h"
#include "service/instances/instances.h"

namespace fleet::history {

// Posts each app's events to its webhooks, from the instance that leads the app. The store has what each has yet to
// take, so an event is sent twice only if Discovery ends while it is on its way.
class WebhookDispatcher {
 public:
  WebhookDispatcher(io::Loop& loop, service::Context& context, service::Instances& instances);

  void configure(const std::vector<Webhook>& webhooks);
  void when_idle(Task idle);  // Calls back once no post awaits its answer.
  void finish();              // This instance is stopping.
  void add_metrics(const std::string& app, MetricsText& out) const;

 private:
  io::Loop& loop_;
  service::Context& context_;
  service::Instances& instances_;
  std::map<std::string, wire::ByName<std::shared_ptr<WebhookSender>>> senders_;  // By app.
  Timer tick_;
  Timer idle_check_{loop_};
};

}  // namespace fleet::history
