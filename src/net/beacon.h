#pragma once

#include <list>

#include "net/http_server.h"

namespace fleet::net {

// What players measure their latency against: WebSockets that answer the text "ping" with "pong".
class Beacon {
 public:
  static constexpr size_t kMaxSockets = 256;
  static constexpr size_t kMaxFromOneAddress = 16;
  static constexpr int kMaxFrames = 32;
  static constexpr Millis kLifetime = 10s;

  Beacon(Scheduler& scheduler, size_t most_sockets) : scheduler_(scheduler), most_sockets_(most_sockets) {}

  void accept(HttpExchange& exchange, const std::string& address);  // Past a limit, the oldest makes room.

 private:
  struct Visitor {
    explicit Visitor(Scheduler& scheduler) : lifetime(scheduler) {}
    std::string household;
    std::unique_ptr<MessageSocket> socket;
    int frames = 0;
    Timer lifetime;
  };

  Scheduler& scheduler_;
  size_t most_sockets_;
  std::list<Visitor> visitors_;
};

}  // namespace fleet::net
