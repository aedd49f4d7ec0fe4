#pragma once

#include "base/text.h"
#include "wire/requests.h"

namespace fleet::session {

// What a game is told when its server is wanted gone.
struct RetirementNotice {
  wire::LeaveReason reason = wire::LeaveReason::stopped;
  Time stops_at = kNever;  // When its stop ladder begins, if its matches have not ended by then.
  Time ends_at = kNever;   // The deadline.

  wire::Meta annotations() const {
    wire::Meta all{{"fleet-agent/retiring", std::string(name_of(reason, wire::kLeaveReasons))}};
    if (ends_at == kNever) return all;
    all["fleet-agent/stops-at"] = rfc3339(std::chrono::round<Seconds>(stops_at));
    all["fleet-agent/ends-at"] = rfc3339(std::chrono::round<Seconds>(ends_at));
    return all;
  }
  bool operator==(const RetirementNotice&) const = default;
};

}  // namespace fleet::session
