#include "service/history/deliveries.h"

#include "io/process.h"

namespace fleet::history {

class Deliveries::Receiver {
 public:
  enum Fate : uint8_t { delivered, failed, rejected };
  static constexpr std::array<std::string_view, 3> kFates = {"delivered", "failed", "rejected"};

  Receiver(io::Loop& loop, service::Context& context)
      : loop_(loop), context_(context), added_at_(context.now()), reading_(loop), retry_(loop) {}

  void configure(const Webhook& hook) {
    stop();
    hook_ = hook;
  }

  void tend(bool leads) {
    if (!leads) return stop();
    const service::Key key{"webhook", hook_.app, hook_.name};
    const Json saved = context_.store.get(key);
    if (lines_.empty()) {
      read_through_ = saved.is_null() ? store::seq_at(added_at_) - 1 : saved.integer();
      is_new_ = saved.is_null();
      while (lines_.size() < kConnections) lines_.emplace_back(loop_, hook_.url, hook_.tls);
    }
    const store::Seq done_through = open_.empty() ? read_through_ : open_.begin()->first - 1;
    if (done_through > saved.integer()) context_.store.commit(service::Transaction().put(key, done_through), nullptr);
    read_soon();
  }

  void read_soon() {
    if (!lines_.empty() && !reading_.armed()) reading_.after(5ms, [this] { read(); });
  }

  Millis lag() const {
    return open_.empty() ? 0ms : std::max(context_.now() - Time(Millis(open_.begin()->first / 1000)), 0ms);
  }

  std::array<uint64_t, kFates.size()> tries{};
  uint64_t gaps = 0;

 private:
  struct Event {
    std::string body;
    Time due;  // kNever while it is being sent.
    Backoff waits{1s, 60s};
  };

  void stop() {
    lines_.clear();
    open_.clear();
    open_bytes_ = 0;
    scanning_.reset();
  }

  void note(Level level, const std::string& text) const {
    context_.note({level, cat("webhook ", hook_.app, "/", hook_.name, ": ", text)});
  }

  void read() {
    if (lines_.empty() || open_.size() > kMaxOpenEvents / 2 || open_bytes_ > kMaxOpenBytes) return;
    if (scanning_) return read_soon();
    scanning_ = std::make_shared<bool>();
    context_.store.scan(events_after(hook_.app, read_through_, kMaxOpenEvents / 2),
                        [this, scan = std::weak_ptr(scanning_)](const Result<store::Findings>& findings) {
                          if (scan.expired()) return;
                          scanning_.reset();
                          if (findings) take(*findings);
                        });
  }

  void take(const store::Findings& findings) {
    if (!std::exchange(is_new_, false) && read_through_ < findings.floor) {
      ++gaps;
      note(Level::error, "events have left the history before they could be delivered");
    }
    for (const store::Finding& event : findings.found) {
      if (hook_.filter.admits(event)) open_bytes_ += (open_[event.seq] = {with_cursor(event)}).body.size();
    }
    read_through_ = cursor_after(findings, read_through_);
    if (findings.has_more) read_soon();
    send();
  }

  // An event that fails waits by itself, so it holds up no other.
  void send() {
    const auto is_busy = [](const net::HttpClient& line) { return line.is_busy(); };
    Time next = kNever;
    for (auto& [seq, event] : open_) {
      const auto line = std::ranges::find_if_not(lines_, is_busy);
      if (line == lines_.end() || (is_unreachable_ && std::ranges::any_of(lines_, is_busy))) return;
      next = std::min(next, event.due > context_.now() ? event.due : kNever);
      if (event.due > context_.now()) continue;
      event.due = kNever;
      const auto now = std::chrono::floor<Seconds>(io::wall_clock().time_since_epoch());
      line->send(hook_.request_for(cat("evt_", seq), event.body, now),
                 [this, sent = seq](const Result<net::HttpAnswer>& answer) { answered(sent, answer); });
    }
    retry_.at(next, [this] { send(); });
  }

  void answered(store::Seq seq, const Result<net::HttpAnswer>& answer) {
    const bool will_never_take_it = answer && (answer->status == 413 || answer->status == 422);
    const Fate fate = answer && answer->ok() ? delivered : will_never_take_it ? rejected : failed;
    ++tries[fate];
    is_unreachable_ = !answer;
    const std::string problem = fate == delivered ? ""
                                : answer          ? cat("it answers ", answer->status)
                                                  : answer.error().message;
    if (std::exchange(problem_, problem) != problem && context_.now() >= noted_at_ + 10s) {
      noted_at_ = context_.now();
      problem.empty() ? note(Level::info, "it takes events again") : note(Level::warn, problem);
    }
    Event& event = open_.at(seq);
    if (fate == failed) {
      event.due = context_.now() + std::max<Millis>(event.waits.next(), answer ? answer->retry_after : 0s);
    } else {
      open_bytes_ -= open_.extract(seq).mapped().body.size();
      read_soon();
    }
    retry_.after(0ms, [this] { send(); });
  }

  io::Loop& loop_;
  service::Context& context_;
  const Time added_at_;
  Webhook hook_;
  std::list<net::HttpClient> lines_;  // None while another instance delivers.
  store::Seq read_through_ = 0;
  bool is_new_ = false;
  std::shared_ptr<bool> scanning_;
  std::map<store::Seq, Event> open_;
  size_t open_bytes_ = 0;
  bool is_unreachable_ = false;
  std::string problem_;
  Time noted_at_;
  Timer reading_;
  Timer retry_;
};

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

Deliveries::~Deliveries() = default;

void Deliveries::configure(const std::vector<Webhook>& webhooks) {
  auto earlier = std::exchange(receivers_, {});
  for (const Webhook& hook : webhooks) {
    const auto& known = earlier[hook.app][hook.name];
    (receivers_[hook.app][hook.name] = known ? known : std::make_shared<Receiver>(loop_, context_))->configure(hook);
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
  out.counter("fleet_discovery_webhook_gaps_total", "Times that events left the history undelivered.");
  for (const auto& [name, receiver] : own->second) out.sample(receiver->gaps, {{"app", app}, {"webhook", name}});
}

}  // namespace fleet::history
