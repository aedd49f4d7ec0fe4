#pragma once

#include "service/matchmaker/matchmaker.h"

namespace fleet::matchmaker {

// Seats joinInProgress tickets in running sessions, adding one match for each session that gets any. Answers the
// other tickets, in their order.
std::vector<const Ticket*> backfill(const std::vector<const Ticket*>& tickets, const std::vector<Host>& hosts, Time now,
                                    std::vector<Match>& matches);

}  // namespace fleet::matchmaker
