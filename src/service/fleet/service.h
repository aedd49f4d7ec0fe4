#pragma once

#include "service/fleet/allocator.h"
#include "service/fleet/lost_endings.h"
#include "service/fleet/matching.h"
#include "service/fleet/operations.h"

namespace fleet::service {

// One instance of Discovery, but for its HTTP and its sockets.
struct Service {
  Service(Scheduler& scheduler, store::Store& store, Random random, std::function<void(const Note&)> note)
      : context{scheduler, store, random, std::move(note)} {
    attempts.on_settling([this](const std::string& app, const Attempt& attempt, bool confirmed, Transaction& writes) {
      if (confirmed && !attempt.hold_key.empty()) allocator.add_lookup(app, attempt, writes);
      return tickets.add_outcome(app, attempt, confirmed, writes);
    });
  }

  Context context;
  Cluster cluster{context};
  Roster roster{context, cluster};
  Directives directives{context.store};
  Retirements retirements{context, cluster};
  Switchboard switchboard{context, [this](const Address& to, const Json& frame, const std::string& from,
                                          Peer::Replied replied) { gateway.ask(to, frame, from, std::move(replied)); }};
  Counts counts{context, cluster, switchboard};
  Gateway gateway{context, roster, directives, retirements, switchboard, counts};
  Operations operations{context, retirements, switchboard};
  Attempts attempts{context, cluster, gateway, switchboard};
  LostEndings lost_endings{context};
  Demand demand{context};
  Allocator allocator{context, attempts, switchboard, demand};
  Tickets tickets{context, cluster, attempts};
  Matching matching{context, cluster, directives, attempts, tickets, demand};
};

}  // namespace fleet::service
