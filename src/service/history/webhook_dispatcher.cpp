#include "service/history/webhook_dispatcher.h"

namespace fleet::history {

WebhookDispatcher::WebhookDispatcher(io::Loop& loop, service::Context& context, service::Instances& instances)
    : loop_(loop), context_(context), instances_(instances), tick_(loop) {
  const Task tend = [this] {
    for (const auto& [app, senders] : senders_) {
      for (const auto& [name, sender] : senders) sender->tend(instances_.leads(app));
    }
  };
  tick_.every(1s, tend);
  instances.on_change(tend);
  context.store.on_event([this](const std::string& app) {
    for (const auto& [name, sender] : senders_[app]) sender->read_soon();
  });
}

void WebhookDispatcher::configure(const std::vector<Webhook>& webhooks) {
  auto earlier = std::exchange(senders_, {});
  for (const Webhook& hook : webhooks) {
    const auto& known = earlier[hook.app][hook.name];
    (senders_[hook.app][hook.name] = known ? known : std::make_shared<WebhookSender>(loop_, context_))->configure(hook);
  }
}

void WebhookDispatcher::finish() {
  for (const auto& [app, senders] : senders_) {
    for (const auto& [name, sender] : senders) sender->finish();
  }
}

void WebhookDispatcher::when_idle(Task idle) {
  for (const auto& [app, senders] : senders_) {
    if (std::ranges::any_of(senders, [](const auto& one) { return one.second->is_sending(); })) {
      return idle_check_.after(10ms, [this, idle = std::move(idle)] { when_idle(idle); });
    }
  }
  idle();
}

void WebhookDispatcher::add_metrics(const std::string& app, MetricsText& out) const {
  const auto own = senders_.find(app);
  if (own == senders_.end() || own->second.empty()) return;
  out.counter("fleet_discovery_webhook_posts_total", "Posts of events by this instance.");
  for (const auto& [name, sender] : own->second) {
    for (size_t fate = 0; fate < WebhookSender::kFates.size(); ++fate) {
      out.sample(sender->tries[fate], {{"app", app}, {"webhook", name}, {"outcome", WebhookSender::kFates[fate]}});
    }
  }
  out.gauge("fleet_discovery_webhook_lag_seconds",
            "The age of the oldest event that this instance has yet to deliver.");
  for (const auto& [name, sender] : own->second) {
    out.sample(whole_seconds(sender->lag()), {{"app", app}, {"webhook", name}});
  }
  out.gauge("fleet_discovery_webhook_stopped", "1 if the webhook has answered 410, and is sent nothing.");
  for (const auto& [name, sender] : own->second) {
    out.sample(sender->is_stopped() ? 1 : 0, {{"app", app}, {"webhook", name}});
  }
  out.counter("fleet_discovery_webhook_gaps_total", "Times that events left the history undelivered.");
  for (const auto& [name, sender] : own->second) out.sample(sender->gaps, {{"app", app}, {"webhook", name}});
}

}  // namespace fleet::history
