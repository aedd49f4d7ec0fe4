#pragma once

#include <list>

#include "base/backoff.h"
#include "base/token_bucket.h"
#include "service/providers/kubernetes/api_connection.h"

namespace fleet::kubernetes {

// Sends our writes to the API server at a bounded rate. It holds none back itself: it asks for the next when it may
// send one, so that nothing stale goes out.
class WriteQueue {
 public:
  static constexpr size_t kMostAtOnce = 8;

  enum class Lane : uint8_t { marking, starting, removing };  // The most urgent first.
  static constexpr std::array<std::string_view, 3> kLanes = {"mark", "start", "remove"};

  struct Write {
    net::HttpRequest request;
    std::function<bool(const ApiConnection::Answer&)> settle;  // False if its lane should wait before it goes on.
  };

  struct Events {
    std::function<std::optional<Write>(Lane)> next;
    // At each wait, and with nothing once it is over.
    std::function<void(std::string_view lane, const std::string& problem)> complain;
  };

  WriteQueue(io::Loop& loop, const Settings& settings, Events events);

  void wake();

 private:
  struct Wait {
    Time until;
    Backoff backoff{1s, 30s};
    bool has_complained = false;
  };

  void run();
  bool send_one(ApiConnection& connection);
  void settle(Lane lane, bool went_well, const ApiConnection::Answer& answer);

  io::Loop& loop_;
  const Events events_;
  std::list<ApiConnection> connections_;
  TokenBucket budget_;
  std::array<Wait, kLanes.size()> waits_;
  Timer next_;
};

}  // namespace fleet::kubernetes
