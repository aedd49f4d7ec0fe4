#include "node/core/outbox.h"

#include <cassert>

namespace fleet::node {

namespace {

constexpr double kKiB = 1024;
constexpr double kMiB = 1024 * kKiB;
constexpr size_t kBusySocketBytes = 1 << 20;

// A limit a little under the controller's, since frames may arrive closer together than they were sent.
TokenBucket within(double burst, double per_second) { return {per_second * 0.9, burst * 0.75}; }

double at_least_one(size_t slots) { return static_cast<double>(std::max<size_t>(slots, 1)); }

}  // namespace

// `bytes` leaves part of the protocol's limit unused: 16 MiB and 256 KiB a second for logs, and half that for replies.
Outbox::RateLimits::RateLimits(size_t slots)
    : bytes(within((8 + at_least_one(slots)) * kMiB, (128 + (16 * at_least_one(slots))) * kKiB)),
      states(within(64 + (32 * at_least_one(slots)), 2 + at_least_one(slots))),
      relays(within(16 * at_least_one(slots), at_least_one(slots))),
      update_progress(within(50, 10)),
      demo_progress(within(10, 2)) {}

TokenBucket& Outbox::RateLimits::of(Lane lane) {
  switch (lane) {
    case Lane::relays: return relays;
    case Lane::update_progress: return update_progress;
    case Lane::demo_progress: return demo_progress;
    default: return states;
  }
}

void Outbox::reset(size_t slots) {
  queues_ = {};
  slots_ = slots;
  limits_ = RateLimits(slots);
}

// The limits only shrink, since a controller may count either the hello's slots or the current ones.
void Outbox::resize(size_t slots) {
  if (slots >= slots_) return;
  slots_ = slots;
  RateLimits smaller(slots);
  for (const auto bucket : {&RateLimits::bytes, &RateLimits::states, &RateLimits::relays}) {
    for (RateLimits* one : {&smaller, &limits_}) (one->*bucket).take(scheduler_.now(), 0);
    (smaller.*bucket).charge((limits_.*bucket).used());
  }
  limits_ = smaller;
}

void Outbox::put(Lane lane, const std::string& key, const Json& frame) {
  Queue& queue = queues_[static_cast<size_t>(lane)];
  if (queue.frames.insert_or_assign(key, RawJson{frame.dump()}).second) queue.keys.push_back(key);
  flush();
}

void Outbox::withdraw(Lane lane, const std::string& key) {
  Queue& queue = queues_[static_cast<size_t>(lane)];
  if (queue.frames.erase(key) > 0) std::erase(queue.keys, key);
}

void Outbox::flush() {
  Time next = kNever;
  bool states_wait = false;
  for (size_t index = 0; index < kLanes && dialler_.online(); ++index) {
    const auto lane = static_cast<Lane>(index);
    if (states_wait && lane <= Lane::lists) continue;  // An exit goes before its slot's status.
    if (const Millis wait = send_from(lane); wait > 0ms) {
      next = std::min(next, scheduler_.now() + wait);
      states_wait = true;
    }
  }
  timer_.at(next, [this] { flush(); });
}

Millis Outbox::send_from(Lane lane) {
  const Time now = scheduler_.now();
  for (Queue& queue = queues_[static_cast<size_t>(lane)]; !queue.keys.empty();) {
    assert(queue.keys.size() == queue.frames.size());
    Millis wait = dialler_.queued_bytes() > kBusySocketBytes ? 100ms : limits_.bytes.take(now, 0);
    if (wait == 0ms) wait = limits_.of(lane).take(now);
    if (wait > 0ms) return wait;
    auto entry = queue.frames.extract(queue.keys.front());
    queue.keys.pop_front();
    limits_.bytes.charge(static_cast<double>(entry.mapped().text.size()));
    dialler_.report(std::move(entry.mapped()));
    if (lane == Lane::exits) exit_sent_(entry.key());
  }
  return 0ms;
}

// Each frame takes its turn for as long as it costs, so that no flood starves another source.
Millis Outbox::book_log(size_t bytes) {
  constexpr Millis kBurst = 3s;
  constexpr Millis kPerFrame = 36ms;
  constexpr size_t kBytesPerMs = 230;
  const Time turn = std::max(logs_free_at_, scheduler_.now() - kBurst);
  logs_free_at_ = turn + std::max(kPerFrame, Millis(bytes / kBytesPerMs));
  return std::max(turn - scheduler_.now(), 0ms);
}

}  // namespace fleet::node
