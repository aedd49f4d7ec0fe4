#pragma once

#include "swarm.h"

namespace fleet::bench {

// Fills the queue to its limit. The tickets have skill windows that widen, so the matchmaker never rests for long, and
// ask for a version that no server has, so they stay.
inline void fill_queue(const Fleet& fleet) {
  constexpr int kTickets = 100'000;
  constexpr int kInFlight = 50;
  Random random(1);
  Http http(fleet.port());
  for (int queued = 0; queued < kTickets; queued += kInFlight) {
    for (int count = 0; count < kInFlight; ++count) {
      const Json ticket{{"sessionSize", 8},
                        {"partySize", random.between(1, 3)},
                        {"filters", {{"version", "next"}}},
                        {"attributes", {{"skill", random.between(0, 3000)}}},
                        {"rules", {{"skill", {{"maxDifference", 50}, {"widenPerSecond", 1}, {"maxWiden", 500}}}}}};
      http.send(Http::request("POST", "/v1/apps/dev/tickets", ticket.dump()));
    }
    for (int count = 0; count < kInFlight; ++count) http.receive();
  }
}

}  // namespace fleet::bench
