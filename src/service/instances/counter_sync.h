#pragma once

#include "base/work_queue.h"
#include "service/instances/instances.h"
#include "service/instances/request_router.h"

namespace fleet::service {

// Passes the counters of our servers to the other instances, many in a message. They change too often to be stored, and
// need not be: an agent reports them whenever it connects, and an instance that may have missed some asks for all.
class CounterSync {
 public:
  // So 20,000 servers a second. Past that they wait their turn, and counts grow stale before grants grow slow.
  static constexpr size_t kInAMessage = 100;
  static constexpr Millis kTurn = 5ms;

  CounterSync(Context& context, Instances& instances, RequestRouter& router);

  void changed(const PeerAddress& server);
  void hurry(const PeerAddress& server);  // If it waits.
  Millis lag() const { return unsent_.lag(); }

 private:
  void change_all();
  void send(const std::vector<PeerAddress>& servers);
  void tell_others(Json message);
  void take(const Json& message);

  Context& context_;
  Instances& instances_;
  WorkQueue<PeerAddress> unsent_{context_.scheduler, {kInAMessage, kTurn}, std::bind_front(&CounterSync::send, this)};
};

}  // namespace fleet::service
