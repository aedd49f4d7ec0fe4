#include "service/providers/kubernetes/write_queue.h"

namespace fleet::kubernetes {

WriteQueue::WriteQueue(io::Loop& loop, const Settings& settings, Events events)
    : loop_(loop),
      events_(std::move(events)),
      budget_(static_cast<double>(settings.requests_per_second), kMostAtOnce),
      next_(loop) {
  while (connections_.size() < kMostAtOnce) connections_.emplace_back(loop, settings);
}

void WriteQueue::wake() {
  next_.after(0ms, [this] { run(); });
}

void WriteQueue::run() {
  for (ApiConnection& connection : connections_) {
    if (connection.is_busy()) continue;
    if (const Millis wait = budget_.take(loop_.now()); wait > 0ms) return next_.after(wait, [this] { run(); });
    if (!send_one(connection)) return budget_.charge(-1);
  }
}

bool WriteQueue::send_one(ApiConnection& connection) {
  for (const Lane lane : {Lane::marking, Lane::starting, Lane::removing}) {
    if (const Time until = waits_[static_cast<size_t>(lane)].until; until > loop_.now()) {
      if (until < next_.due()) next_.at(until, [this] { run(); });
      continue;
    }
    std::optional<Write> write = events_.next(lane);
    if (!write) continue;
    connection.send(std::move(write->request),
                    [this, lane, judge = std::move(write->settle)](const ApiConnection::Answer& answer) {
                      settle(lane, judge(answer), answer);
                      wake();
                    });
    return true;
  }
  return false;
}

void WriteQueue::settle(Lane lane, bool went_well, const ApiConnection::Answer& answer) {
  Wait& wait = waits_[static_cast<size_t>(lane)];
  const Time now = loop_.now();
  if (wait.until > now) return;  // It was sent before that began.
  if (went_well) {
    wait.backoff.reset();
    if (std::exchange(wait.has_complained, false)) events_.complain(name_of(lane, kLanes), "");
    return;
  }
  for (Wait& each : waits_) each.until = std::max(each.until, now + answer.retry_after);
  wait.until = std::max(wait.until, now + wait.backoff.next());
  wait.has_complained = true;
  events_.complain(name_of(lane, kLanes), answer.problem);
}

}  // namespace fleet::kubernetes
