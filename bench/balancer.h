#pragma once

#include <deque>
#include <limits>

#include "net/websocket.h"
#include "tools.h"

namespace fleet::bench {

// Where a swarm's dials go. As a load balancer does, it gives each to the next instance. If that fails, it tries
// another, and passes over the first for a while.
class Balancer {
 public:
  using Done = std::function<void(Dialled)>;

  Balancer(io::Loop& loop, const std::string& host, const Words& ports, const net::TlsContext& tls);

  void limit_dials_under_way(size_t most) { room_ = most; }
  void dial(Done done);

 private:
  struct Instance {
    net::WebSocketDial dial;
    Time passed_over_until;
  };

  bool is_in_rotation(const Instance& instance) const { return instance.passed_over_until <= loop_.now(); }
  Instance& next_instance();
  void dial_next();

  io::Loop& loop_;
  std::vector<Instance> instances_;
  size_t turn_ = 0;
  std::deque<Done> waiting_;
  size_t room_ = std::numeric_limits<size_t>::max();
};

}  // namespace fleet::bench
