#include "service/history/webhook_sender.h"

#include "io/process.h"

namespace fleet::history {

namespace {

constexpr Millis kBetweenSaves = 100ms;
constexpr int kGone = 410;

// These come from a proxy, or say "later". They tell nothing of the event, and so never count towards giving it up.
bool says_it_is_away(int status) { return status == 408 || status == 429 || (status >= 502 && status <= 504); }

}  // namespace

void WebhookSender::configure(const Webhook& hook) {
  hook_ = hook;
  for (Connection& connection : connections_) connection.is_outdated = true;
  // Those that wait are read again, so they pass the new filter and are tried at once.
  std::erase_if(events_, [](const auto& entry) { return entry.second.due != kNever; });
  scanning_.reset();
  read_soon();
}

void WebhookSender::tend(bool leads) {
  if (!leads) {
    if (saving_.armed()) save();
    progress_.reset();
    connections_.clear();
    events_.clear();
    scanning_.reset();
    return;
  }
  if (!progress_) {
    progress_ = Progress::load(context_.store, hook_);
    is_new_ = !progress_;
    if (is_new_) progress_ = {.read_through = store::seq_at(added_at_) - 1};
    if (is_stopped()) note(Level::warn, cat("it ", kStoppedWords));
  }
  if (!progress_->is_stopped(hook_)) progress_->stopped_for.clear();
  save();
  read_soon();
}

void WebhookSender::finish() {
  is_finishing_ = true;
  save();
}

bool WebhookSender::is_sending() const {
  return std::ranges::any_of(connections_, [](const Connection& connection) { return connection.client.is_busy(); });
}

bool WebhookSender::is_stopped() const {
  const std::optional<Progress> stored = Progress::load(context_.store, hook_);
  return stored && stored->is_stopped(hook_);
}

void WebhookSender::note(Level level, std::string_view text) const {
  context_.note({level, cat("webhook ", hook_.app, "/", hook_.name, ": ", text)});
}

// If an instance that has lost the lead writes last, events are sent twice, but none is lost.
void WebhookSender::save() {
  saving_.cancel();
  if (!progress_) return;
  if (to_json(*progress_).dump() == context_.store.text(Progress::key(hook_))) return;
  saved_at_ = context_.now();
  schema::kWebhookProgress.save(context_.store, Progress::key(hook_), *progress_);
}

void WebhookSender::save_soon() {
  if (is_finishing_) return save();
  if (!saving_.armed()) saving_.at(std::max(context_.now(), saved_at_ + kBetweenSaves), [this] { save(); });
}

void WebhookSender::read_soon() {
  if (may_send() && !reading_.armed()) reading_.after(5ms, [this] { read(); });
}

// Pending events whose text we lack come first, and then new ones.
void WebhookSender::read() {
  if (!may_send()) return;
  if (scanning_) return read_soon();
  size_t bytes = 0;
  for (const auto& [seq, event] : events_) bytes += event.body.size();
  const auto& pending = progress_->pending;
  const auto unread = std::ranges::find_if(pending, [this](const auto& one) { return !events_.contains(one.first); });
  if (bytes > kMaxPendingBytes || (unread == pending.end() && pending.size() > kMaxPendingEvents / 2)) return;
  const store::Seq after = unread == pending.end() ? progress_->read_through : unread->first - 1;
  // The pending stay within their limit even if a scan for an old one runs on into new ones.
  const size_t limit =
      std::clamp<size_t>(kMaxPendingEvents - std::min(pending.size(), kMaxPendingEvents), 1, kMaxPendingEvents / 2);
  scanning_ = std::make_shared<bool>();
  context_.store.scan(events_after(hook_.app, after, limit),
                      [this, after, scan = std::weak_ptr(scanning_)](const Result<store::ScanResult>& scan_result) {
                        if (scan.expired()) return;
                        scanning_.reset();
                        if (scan_result) take(after, *scan_result);
                      });
}

void WebhookSender::take(store::Seq after, const store::ScanResult& scan_result) {
  Progress& progress = progress_.value();
  const store::Seq read_before = progress.read_through;
  const store::Seq through = cursor_after(scan_result, after);
  const bool reaches_new = through > read_before || !scan_result.has_more;
  bool has_gap = !is_new_ && reaches_new && read_before < scan_result.floor;
  is_new_ = false;
  for (const store::ScanRow& event : scan_result.found) {
    const bool is_done = event.seq <= read_before && !progress.pending.contains(event.seq);
    if (is_done || events_.contains(event.seq)) continue;
    if (hook_.filter.admits(event)) {
      progress.pending.try_emplace(event.seq, kNever);
      events_[event.seq] = {with_cursor(event)};
    } else {
      progress.pending.erase(event.seq);
    }
  }
  const auto has_gone = [&](const auto& one) {
    return one.first > after && (one.first <= through || !scan_result.has_more) && !events_.contains(one.first);
  };
  has_gap |= std::erase_if(progress.pending, has_gone) > 0;
  if (has_gap) {
    ++gaps;
    note(Level::error, "events have left the history before they could be delivered");
  }
  progress.read_through = std::max(read_before, through);
  if (scan_result.has_more) read_soon();
  send();
}

// An event that fails waits by itself, so it holds up no other.
void WebhookSender::send() {
  if (!may_send()) return;
  const auto is_busy = [](const Connection& connection) { return connection.client.is_busy(); };
  connections_.remove_if([&](const Connection& connection) { return connection.is_outdated && !is_busy(connection); });
  while (connections_.size() < kConnections) connections_.emplace_back(loop_, hook_);
  Time next = kNever;
  for (auto& [seq, event] : events_) {
    const auto idle = std::ranges::find_if_not(connections_, is_busy);
    if (idle == connections_.end() || (is_unreachable_ && std::ranges::any_of(connections_, is_busy))) return;
    if (event.due > context_.now()) {
      next = std::min(next, event.due);
      continue;
    }
    event.due = kNever;
    const auto now = std::chrono::floor<Seconds>(io::wall_clock().time_since_epoch());
    idle->client.send(hook_.request_for(cat("evt_", seq), event.body, now),
                      [this, sent = seq, fingerprint = hook_.fingerprint](const Result<net::HttpAnswer>& answer) {
                        answered(sent, fingerprint, answer);
                      });
  }
  retry_.at(next, [this] { send(); });
}

// `fingerprint` is the webhook's when the event was sent.
void WebhookSender::answered(store::Seq seq, const std::string& fingerprint, const Result<net::HttpAnswer>& answer) {
  Progress& progress = progress_.value();
  is_unreachable_ = !answer;
  Fate fate = failed;
  if (!answer) {
    note_problem(answer.error().message);
  } else if (answer->ok()) {
    fate = delivered;
    note_problem("");
  } else if (answer->status == kGone) {
    if (fingerprint == hook_.fingerprint && !progress.is_stopped(hook_)) {
      progress.stopped_for = fingerprint;
      note(Level::error, cat("it ", kStoppedWords));
    }
  } else if (answer->status == 413 || answer->status == 422) {
    fate = rejected;
    note_problem(cat("it answers ", answer->status));
  } else if (!says_it_is_away(answer->status) && progress.note_refusal(seq, context_.now())) {
    fate = given_up;
    note(Level::error, cat("event ", seq, " is given up: it has been refused for a day, now with ", answer->status));
  } else {
    note_problem(cat("it answers ", answer->status));
  }
  ++tries[fate];
  if (fate == failed) {
    Event& event = events_.at(seq);
    event.due = context_.now() + std::max<Millis>(event.waits.next(), answer ? answer->retry_after : 0s);
  } else {
    events_.erase(seq);
    progress.pending.erase(seq);
    read_soon();
  }
  save_soon();
  retry_.after(0ms, [this] { send(); });
}

void WebhookSender::note_problem(const std::string& problem) {
  const bool has_changed = problem != problem_;
  problem_ = problem;
  if (!has_changed || context_.now() < noted_at_ + 10s) return;
  noted_at_ = context_.now();
  note(problem.empty() ? Level::info : Level::warn, problem.empty() ? "it takes events again" : problem);
}

}  // namespace fleet::history
