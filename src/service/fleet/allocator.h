#pragma once

#include "service/fleet/attempts.h"
#include "service/fleet/listing.h"

namespace fleet::service {

// Callers' requests for allocations and seats: picks a likely server, asks it, and tries the next on a refusal.
class Allocator {
 public:
  static constexpr Millis kReplayWindow = 600s;
  static constexpr int kMaxTries = 64;

  Allocator(Context& context, Attempts& attempts, Switchboard& switchboard)
      : context_(context), attempts_(attempts), switchboard_(switchboard) {}

  // In each of these, an empty key or id means that the caller will not ask again.
  void allocate(const std::string& app, const std::string& key, wire::Allocate request, matchmaker::Filters filters,
                Caller caller);
  void reserve(const Address& server, wire::HoldSeats request, Caller caller);
  void quick_join(const std::string& app, const std::string& key, wire::HoldSeats request, Selection selection,
                  Caller caller);

  Result<Json> find_hold(const std::string& app, const ReservationId& id);
  void release(const std::string& app, const ReservationId& id, const Answered& done);

  // A quick-join's hold is found by its id too.
  static void add_lookup(const std::string& app, const Attempt& hold, Transaction& writes);

 private:
  struct Try {
    Attempt attempt;
    wire::Request request;
  };

  struct Call {
    Key key;
    std::function<Result<Try>(const Call&)> choose;
    Caller caller;
    Time deadline;
    int tries = 0;
    std::string last_id;
    std::set<ServerId> refused;
    std::optional<Error> last_refusal;
  };

  void start(Key key, std::function<Result<Try>(const Call&)> choose, Caller caller);
  void advance(const std::shared_ptr<Call>& call);
  Try hold_on(const Server& server, wire::HoldSeats request, const Key& key);

  Context& context_;
  Attempts& attempts_;
  Switchboard& switchboard_;
};

}  // namespace fleet::service
