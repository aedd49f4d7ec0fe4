#pragma once

#include "service/allocation/allocator.h"
#include "service/registry/lost_endings.h"
#include "service/registry/operations.h"
#include "service/tickets/matching.h"

namespace fleet::service {

// One instance of Discovery, but for its HTTP and its sockets.
struct Service {
  Service(Scheduler& scheduler, store::Store& store, Random random, std::function<void(const LogEntry&)> note)
      : context{scheduler, store, random, std::move(note)} {
    claims.on_settling(
        [this](const std::string& app, const AllocationClaim& claim, bool confirmed, Transaction& writes) {
          if (confirmed && !claim.hold_key.empty()) allocator.add_lookup(app, claim, writes);
          return tickets.add_outcome(app, claim, confirmed, writes);
        });
  }

  Context context;
  Instances instances{context};
  ServerRegistry registry{context, instances};
  AppSettings app_settings{context.store};
  Retirements retirements{context, instances};
  RequestRouter router{context, [this](const PeerAddress& to, const Json& frame, const std::string& from,
                                       Peer::Replied replied) { gateway.ask(to, frame, from, std::move(replied)); }};
  CounterSync counter_sync{context, instances, router};
  RollCall roll_call{context, router};
  AgentGateway gateway{context, registry, app_settings, retirements, router, counter_sync, roll_call};
  Operations operations{context, retirements, router};
  AllocationClaims claims{context, instances, gateway, router, roll_call};
  LostEndings lost_endings{context};
  Demand demand{context};
  Allocator allocator{context, claims, router, demand};
  Tickets tickets{context, instances, claims};
  Matching matching{context, instances, app_settings, claims, tickets, demand};
};

}  // namespace fleet::service
