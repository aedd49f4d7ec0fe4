#include "service/history/deliveries.h"

namespace fleet::history {

Deliveries::Deliveries(io::Loop& loop, service::Context& context, service::Cluster& cluster)
    : loop_(loop), context_(context), cluster_(cluster), tick_(loop) {
  const Task tend = [this] {
    for (const auto& [app, receivers] : receivers_) {
      for (const auto& [name, receiver] : receivers) receiver->tend(cluster_.leads(app));
    }
  };
  tick_.every(1s, tend);
  cluster.on_change(tend);
  context.store.on_event([this](const std::string& app) {
    for (const auto& [name, receiver] : receivers_[app]) receiver->read_soon();
  });
}

void Deliveries::configure(const std::vector<Webhook>& webhooks) {
  auto earlier = std::exchange(receivers_, {});
  for (const Webhook& hook : webhooks) {
    const auto& known = earlier[hook.app][hook.name];
    (receivers_[hook.app][hook.name] = known ? known : std::make_shared<Receiver>(loop_, context_))->configure(hook);
  }
}

void Deliveries::finish() {
  for (const auto& [app, receivers] : receivers_) {
    for (const auto& [name, receiver] : receivers) receiver->finish();
  }
}

void Deliveries::add_metrics(const std::string& app, MetricsText& out) const {
  const auto own = receivers_.find(app);
  if (own == receivers_.end() || own->second.empty()) return;
  out.counter("fleet_discovery_webhook_posts_total", "Posts of events by this instance.");
  for (const auto& [name, receiver] : own->second) {
    for (size_t fate = 0; fate < Receiver::kFates.size(); ++fate) {
      out.sample(receiver->tries[fate], {{"app", app}, {"webhook", name}, {"outcome", Receiver::kFates[fate]}});
    }
  }
  out.gauge("fleet_discovery_webhook_lag_seconds",
            "The age of the oldest event that this instance has yet to deliver.");
  for (const auto& [name, receiver] : own->second) {
    out.sample(whole_seconds(receiver->lag()), {{"app", app}, {"webhook", name}});
  }
  out.gauge("fleet_discovery_webhook_stopped", "1 if the webhook has answered 410, and is sent nothing.");
  for (const auto& [name, receiver] : own->second) {
    out.sample(receiver->is_stopped() ? 1 : 0, {{"app", app}, {"webhook", name}});
  }
  out.counter("fleet_discovery_webhook_gaps_total", "Times that events left the history undelivered.");
  for (const auto& [name, receiver] : own->second) out.sample(receiver->gaps, {{"app", app}, {"webhook", name}});
}

}  // namespace fleet::history
