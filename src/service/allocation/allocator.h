#pragma once

#include "service/allocation/agones_request.h"
#include "service/allocation/allocation_claims.h"
#include "service/allocation/demand.h"
#include "service/allocation/hold.h"
#include "service/allocation/owned_ids.h"
#include "service/index/listing.h"

namespace fleet::service {

Json as_of(Json answer, Time now);  // With `expiresIn`, if it has an `expiresAt`.

// Callers' requests for allocations and seats: picks a likely server, asks it, and tries the next on a refusal.
class Allocator {
 public:
  static constexpr Millis kReplayWindow = schema::kClaims.lifetime;
  static constexpr int kMaxTries = 64;
  static constexpr int kMaxFailedLoads = 3;  // Each costs a restart, and the fault may be in the match's own context.
  static constexpr size_t kMaxHoldsOfAPlayer = 2;

  Allocator(Context& context, AllocationClaims& claims, RequestRouter& router, Demand& demand)
      : context_(context), claims_(claims), router_(router), demand_(demand) {}

  // In each of these, an empty key or id means that the caller will not ask again.
  void allocate(const std::string& app, const std::string& key, wire::Allocate request, matchmaker::Filters filters,
                Caller caller, Millis may_wait = 0ms);
  // Fails with `no_capacity`, `contention` or `too_large`, beside what any request may.
  void allocate_as_agones(const std::string& app, const std::string& key, AgonesRequest agones_request, Caller caller);
  // These make the hold the principal's own.
  void reserve(const Principal& principal, const ServerId& server, wire::HoldSeats request, Caller caller);
  void quick_join(const Principal& principal, const std::string& key, wire::HoldSeats request, Selection selection,
                  Caller caller);

  // To a player, another's hold is as good as none.
  Result<Hold> find_hold(const Principal& principal, const ReservationId& id);
  Result<Hold> find_hold_on(const std::string& app, const Server& server, const ReservationId& id);
  void release(const Principal& principal, const ReservationId& id, const Answered& done);

  const Server* find_open_server(const PeerAddress& server);  // With an agent or without, if it is in rotation.

  // A quick-join's hold is found by its id too.
  void add_lookup(const std::string& app, const AllocationClaim& claim, Transaction& writes) const;

 private:
  struct Candidate {
    AllocationClaim claim;
    wire::Request request;
    std::optional<Key> wait_for;  // Instead of those: choose again once this claim has ended.
    Transaction writes;
    bool is_decided = false;  // By the claim alone.
  };

  // For an allocation that would rather wait for a server than be refused.
  struct Wait {
    Time until;
    wire::Claims claims;
    matchmaker::Filters filters;
  };

  struct PendingCall {
    Key key;
    std::function<Result<Candidate>(const PendingCall&)> choose;
    Caller caller;
    std::optional<Wait> wait;
    store::Share share = store::Share::grants;
    Time deadline;
    int tries = 0;
    int failed_loads = 0;
    std::string last_id;
    ServerId asked;              // Until its claim has ended.
    std::set<ServerId> refused;  // Forgotten after a while by a call that waits, since they may have room again.
    std::optional<Error> last_refusal;
  };

  // An empty `key` gets a random one.
  Key claim_key(const std::string& app, const std::string& space, const std::string& key);
  void start(PendingCall call) { restart(std::make_shared<PendingCall>(std::move(call))); }
  void restart(const std::shared_ptr<PendingCall>& call);  // With all its time and its tries.
  void advance(const std::shared_ptr<PendingCall>& call);
  void hear_verdict(const std::shared_ptr<PendingCall>& call, const std::optional<Error>& refusal);
  ServerIndex::Test worth_taking_for(const PendingCall& call) const;
  void await_server(const std::shared_ptr<PendingCall>& call);

  // allocator_holds.cpp
  Result<Candidate> hold_on(const Server& server, wire::HoldSeats request, const Key& key);
  Result<> count_for_player(const std::string& player, const Key& key, Transaction& writes);
  void start_server_for(const std::string& app, const Selection& selection);
  const Server* find_server(const PeerAddress& server);
  std::optional<Hold> hold_under(const Key& claim) const;
  std::optional<Hold> hold_at(const Key& lookup) const;
  Result<Hold> if_live(const std::string& app, const std::optional<Hold>& hold);
  void forget_hold(const Key& lookup, const Hold& hold, const Answered& done, const Json& released);

  // allocator_agones.cpp
  struct AgonesSearch;
  Result<Candidate> choose_for(AgonesSearch& search, const PendingCall& call);
  Candidate candidate_on(const Server& server, const wire::Selector& selector, AgonesSearch& search,
                         const std::string& app);
  AllocationId session_to_join(const std::string& app, const Server& server) const;

  Context& context_;
  AllocationClaims& claims_;
  RequestRouter& router_;
  Demand& demand_;
  OwnedIds hold_ids_{context_.store, schema::kHoldClaims.kind};
};

}  // namespace fleet::service
