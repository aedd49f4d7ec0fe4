#pragma once

#include <deque>

#include "service/fleet/cluster.h"
#include "service/fleet/switchboard.h"

namespace fleet::service {

// Passes the counters of our servers to the other instances, many in a message. They change too often to be stored, and
// need not be: an agent reports them whenever it connects, and an instance that may have missed some asks for all.
class Counts {
 public:
  // So 20,000 servers a second. Past that they wait their turn, and counts grow stale before grants grow slow.
  static constexpr size_t kInAMessage = 100;
  static constexpr Millis kTurn = 5ms;

  Counts(Context& context, Cluster& cluster, Switchboard& switchboard);

  void changed(const Address& server);
  void hurry(const Address& server);  // If it waits.
  Millis lag() const;                 // How long the first in line has waited.

 private:
  void change_all();
  void send_some();
  void add_entry(const Address& address, Json& entries);
  void tell_others(Json message);
  void take(const Json& message);

  Context& context_;
  Cluster& cluster_;
  Switchboard& switchboard_;
  std::set<Address> waiting_;
  std::deque<std::pair<Time, std::set<Address>::iterator>> line_;
  Timer turn_;
};

}  // namespace fleet::service
