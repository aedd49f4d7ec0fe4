#pragma once

#include <bitset>
#include <functional>
#include <vector>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

inline constexpr size_t kMaxLocations = 256;
using Places = std::bitset<kMaxLocations>;  // Locations, by their number in one run.

struct Candidate {
  const Ticket* ticket;
  Places places;  // Where it may play.
};

// Takes a group, oldest first, and the places that all of it accepts. It updates the places that are still open.
using Formed = std::function<void(std::vector<const Ticket*> group, const Places& shared)>;

// Forms groups from tickets of one queue and size, given oldest first. The search for each ticket's partners is
// bounded, so a run takes about as much longer as there are more tickets.
void form_groups(const std::vector<Candidate>& candidates, const Places& open, Time now, const Formed& formed);

}  // namespace fleet::matchmaker
