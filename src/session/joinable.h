#pragma once

#include "wire/status.h"

namespace fleet::session {

// The server's one joinable record, over time.
class JoinableRecord {
 public:
  static constexpr Millis kRenewalPeriod = 30s;

  // The game's record is renewed; a backend's runs out.
  void publish(wire::Joinable record, bool from_game, Time now) {
    published_at_ = now;
    expires_at_ = now + record.ttl;
    renew_at_ = from_game ? now + kRenewalPeriod : kNever;
    const int64_t seats = record.open_seats;
    current_ = {.record = std::move(record), .published_seats = seats, .from_game = from_game};
    ++revision_;
  }

  // If the record came before its session.
  void adopt(const AllocationId& session) {
    if (live() && current_.record.session.empty()) current_.record.session = session;
  }

  void stop_renewing() { renew_at_ = kNever; }

  void lower(int64_t seats) {
    current_.record.open_seats -= seats;
    ++revision_;
  }

  void withdraw() {
    if (live()) ++revision_;
    expires_at_ = renew_at_ = kNever;
  }

  void withdraw_for(const AllocationId& session) {
    if (current_.record.session == session) withdraw();
  }

  void advance(Time now) {
    if (now < deadline()) return;
    if (now >= renew_at_) {
      publish(current_.record, true, now);
    } else {
      expires_at_ = kNever;
      ++revision_;
    }
  }

  Time deadline() const { return std::min(renew_at_, expires_at_); }

  const std::string& alias() const { return current_.record.alias; }

  int64_t open_seats(const AllocationId& session) const {
    return live() && current_.record.session == session ? current_.record.open_seats : 0;
  }

  std::optional<wire::JoinableStatus> status(Time now) const {
    if (!live()) return std::nullopt;
    wire::JoinableStatus status = current_;
    status.record.ttl = expires_at_ - now;
    status.age = now - published_at_;
    if (status.record.session.empty()) status.record.open_seats = 0;
    return status;
  }

  uint64_t revision() const { return revision_; }

 private:
  bool live() const { return expires_at_ != kNever; }

  wire::JoinableStatus current_;
  Time published_at_;
  Time expires_at_ = kNever;
  Time renew_at_ = kNever;
  uint64_t revision_ = 0;
};

}  // namespace fleet::session
