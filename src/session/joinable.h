#pragma once

#include "wire/status.h"

namespace fleet::session {

// The server's one joinable record, over time.
class JoinableRecord {
 public:
  static constexpr Millis kRenewalPeriod = 30s;

  // The game's record is renewed; a backend's runs out.
  void publish(wire::Joinable record, bool from_game, Time now);
  void adopt(const AllocationId& session);  // If the record came before its session.
  void stop_renewing() { renew_at_ = kNever; }
  void lower(int64_t seats);
  void withdraw();
  void withdraw_for(const AllocationId& session);

  void advance(Time now);
  Time deadline() const { return std::min(renew_at_, expires_at_); }

  const std::string& alias() const { return current_.record.alias; }
  int64_t open_seats(const AllocationId& session) const;
  std::optional<wire::JoinableStatus> status(Time now) const;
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
