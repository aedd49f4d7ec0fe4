#pragma once

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "service/context.h"

namespace fleet::service {

struct HeldSeats {
  int64_t seats = 0;
  Time expires_at;
  std::string owner;

  static void fields(auto& self, auto& field) {
    field("seats", self.seats)("expires_at", self.expires_at)("owner", self.owner);
  }
};

// The holds on a server that has no agent to decide. One record has them all, so its compare-and-set sells a seat once.
class ExternalSeats {
 public:
  static constexpr size_t kMaxHolds = 256;

  ExternalSeats(const Context& context, const std::string& app, const ServerId& server)
      : key_(schema::kHeldSeats.key(app, server.str())), revision_(context.store.revision(key_)) {
    for (const auto& [id, held] : schema::kHeldSeats.get(context.store, key_).value_or(wire::ByName<HeldSeats>())) {
      const Millis left = held.expires_at - context.now();
      if (left > 0ms) holds_.push_back({ReservationId(id), held.seats, left, held.owner});
    }
  }

  const std::vector<wire::HoldStatus>& holds() const { return holds_; }

  int64_t free_of(const wire::CounterStatus& players) const {
    int64_t left = players.capacity - players.count;
    for (const wire::HoldStatus& hold : holds_) left -= hold.seats;
    return holds_.size() < kMaxHolds ? std::max<int64_t>(left, 0) : 0;
  }

  // A backend's hold takes the place of a player's that has its id, as on a server with an agent.
  void add(wire::HoldStatus hold, Time now, Transaction& writes) {
    std::erase_if(holds_, [&](const wire::HoldStatus& other) { return other.id == hold.id; });
    holds_.push_back(std::move(hold));
    write(now, writes);
  }

  void release(const ReservationId& id, const std::string& owner, Time now, Transaction& writes) {
    const auto is_meant = [&](const wire::HoldStatus& hold) { return hold.id == id && hold.owner == owner; };
    if (std::erase_if(holds_, is_meant) > 0) write(now, writes);
  }

 private:
  void write(Time now, Transaction& writes) const {
    wire::ByName<HeldSeats> record;
    Millis longest = 1s;
    for (const wire::HoldStatus& hold : holds_) {
      record[hold.id.str()] = {hold.seats, now + hold.ttl, hold.owner};
      longest = std::max(longest, hold.ttl);
    }
    schema::kHeldSeats.put(writes.expect(key_, revision_), key_, record, longest);
  }

  Key key_;
  int64_t revision_;
  std::vector<wire::HoldStatus> holds_;
};

}  // namespace fleet::service
