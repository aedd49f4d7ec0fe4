#include "session/joinable.h"

namespace fleet::session {

void JoinableRecord::publish(wire::Joinable record, bool from_game, Time now) {
  published_at_ = now;
  expires_at_ = now + record.ttl;
  renew_at_ = from_game ? now + kRenewalPeriod : kNever;
  const int64_t seats = record.open_seats;
  current_ = {.record = std::move(record), .published_seats = seats, .from_game = from_game};
  ++revision_;
}

void JoinableRecord::adopt(const AllocationId& session) {
  if (live() && current_.record.session.empty()) current_.record.session = session;
}

void JoinableRecord::lower(int64_t seats) {
  current_.record.open_seats -= seats;
  ++revision_;
}

void JoinableRecord::withdraw() {
  if (live()) ++revision_;
  expires_at_ = renew_at_ = kNever;
}

void JoinableRecord::withdraw_for(const AllocationId& session) {
  if (current_.record.session == session) withdraw();
}

void JoinableRecord::advance(Time now) {
  if (now < deadline()) return;
  if (now >= renew_at_) {
    publish(current_.record, true, now);
  } else {
    expires_at_ = kNever;
    ++revision_;
  }
}

int64_t JoinableRecord::open_seats(const AllocationId& session) const {
  return live() && current_.record.session == session ? current_.record.open_seats : 0;
}

std::optional<wire::JoinableStatus> JoinableRecord::status(Time now) const {
  if (!live()) return std::nullopt;
  wire::JoinableStatus status = current_;
  status.record.ttl = expires_at_ - now;
  status.age = now - published_at_;
  if (status.record.session.empty()) status.record.open_seats = 0;
  return status;
}

}  // namespace fleet::session
