#include "node/ankor/uploads/event_poster.h"

#include <algorithm>

#include "io/log.h"

namespace fleet::node::ankor {

namespace {

// These statuses are not about one launch's events, so they pause every post.
constexpr std::array kPausingStatuses = {401, 403, 408, 429, 502, 503, 504};

}  // namespace

void EventPoster::post_to(std::optional<Target> target) {
  if (target && target_ && target->url.origin() == target_->url.origin() && target->url.target == target_->url.target) {
    return;
  }
  target_ = std::move(target);
  client_.reset();
  if (target_) client_.emplace(loop_, target_->url, target_->tls);
  if (pause_) pause_ = Failure();
  posting_.run_soon();
}

void EventPoster::stored(const wire::LaunchId& id) {
  live_.insert(id);
  posting_.run_by(loop_.now() + kGap);
  reporting_.run_soon();
}

void EventPoster::ended(const wire::LaunchId& id) {
  live_.erase(id);
  posting_.run_soon();
}

void EventPoster::tidy() {
  std::vector<wire::LaunchId> done;
  for (const auto& [id, stream] : log_.streams()) {
    if (live_.contains(id) || (stream.pending() > 0 && loop_.now() < stream.written_at + kKeptWhileIdle)) continue;
    if (stream.pending() > 0) {
      log::error("dropping ", stream.pending(), " events of ", id, ", which no controller has taken in 7 days");
    }
    done.push_back(id);
  }
  for (const wire::LaunchId& id : done) {
    log_.remove(id);
    failures_.erase(id);
  }
  reporting_.run_soon();
}

void EventPoster::post_next() {
  if (!client_ || client_->is_busy()) return;
  const Time now = loop_.now();
  const Time free_at = std::max(pause_ ? pause_->retry_at : now, now + bytes_.take(now, 0));
  std::vector<wire::LaunchId> due;
  for (const auto& [id, stream] : log_.streams()) {
    const Time at = std::max(free_at, failures_.contains(id) ? failures_.at(id).retry_at : now);
    if (stream.pending() <= 0) continue;
    if (at <= now) {
      due.push_back(id);
    } else {
      posting_.run_by(at);
    }
  }
  // Old events are dropped only when none is due, so that each is tried after a long downtime.
  if (due.empty()) return tidy();
  const auto after_last = std::ranges::upper_bound(due, last_);
  last_ = after_last == due.end() ? due.front() : *after_last;
  post(last_);
}

void EventPoster::post(const wire::LaunchId& id) {
  const auto token = target_->token();
  if (!token) return fail(std::nullopt, token.error().message);
  const auto batch = log_.oldest(id);
  if (!batch) return fail(id, batch.error().message);
  bytes_.charge(static_cast<double>(batch->frames.size()));
  client_->send({.method = "POST",
                 .target = target_->url.target,
                 .headers = {{"Authorization", "Bearer " + *token},
                             {std::string(wire::kNodeProtocolHeader), std::string(wire::kNodeProtocolVersion)},
                             {"Content-Type", "application/json"}},
                 .body = cat(R"({"allocation_id":")", id, R"(","frames":[)", batch->frames, "]}"),
                 .timeout = kTimeout,
                 .max_answer_bytes = 1 << 20},
                [this, id, end = batch->end](const Result<net::HttpAnswer>& answer) { answered(id, end, answer); });
}

void EventPoster::answered(const wire::LaunchId& id, int64_t end, const Result<net::HttpAnswer>& answer) {
  if (!answer) return fail(std::nullopt, answer.error().message);
  const auto parsed = Json::parse(answer->body);
  const Json body = parsed ? *parsed : Json();
  const std::string status =
      cat("HTTP ", answer->status, body["detail"].text().empty() ? "" : ": ", body["detail"].text());
  if (std::ranges::count(kPausingStatuses, answer->status) > 0) return fail(std::nullopt, status);
  pause_.reset();
  if (!answer->ok()) return fail(id, status);
  if (body["rejected"].as<Json::Array>() == nullptr) return fail(id, status + " without a receipt");

  if (const auto& rejected = body["rejected"].items(); !rejected.empty()) {
    log::warn("the controller has rejected ", rejected.size(), " events of ", id, ", from ",
              rejected.front()["seq"].integer(), ": ", wire::as_detail(rejected.front()["reason"].text()));
  }
  log_.receipt(id, end);
  failures_.erase(id);
  reporting_.run_soon();
  posting_.run_soon();
}

void EventPoster::fail(std::optional<wire::LaunchId> only, const std::string& why) {
  Failure& failure = only ? failures_[*only] : pause_ ? *pause_ : pause_.emplace(Failure());
  failure.retry_at = loop_.now() + std::max<Millis>(failure.backoff.next() * random_.between(750, 1250) / 1000, 1s);
  if (const std::string reason = wire::as_detail(why); reason != reason_) {
    reason_ = reason;
    log::warn("cannot post events: ", reason_, "; they are kept, and we keep trying");
  }
  reporting_.run_soon();
  posting_.run_soon();
}

void EventPoster::report() {
  const Json now = backlog();
  if (now == reported_) return;
  reported_ = now;
  reporting_.cool_down_for(1s);
  report_(now);
}

Json EventPoster::backlog() const {
  std::map<std::string, Json> stuck;  // By their oldest file, and so by age.
  int64_t events = 0;
  for (const auto& [id, stream] : log_.streams()) {
    if (stream.pending() == 0 || (!pause_ && !failures_.contains(id))) continue;
    stuck[stream.files.front()] = {{"allocation_id", id}, {"pending", stream.pending()}};
    events += stream.pending();
  }
  Json servers = Json::array();
  for (auto one = stuck.begin(); one != stuck.end() && servers.items().size() < kMaxListed; ++one) {
    servers.push(one->second);
  }
  return {{"servers", servers},
          {"server_count", stuck.size()},
          {"event_count", events},
          {"reason", stuck.empty() ? Json() : Json(reason_)}};
}

}  // namespace fleet::node::ankor
