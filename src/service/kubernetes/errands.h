#pragma once

#include <list>

#include "base/backoff.h"
#include "base/token_bucket.h"
#include "service/kubernetes/api_server.h"

namespace fleet::kubernetes {

// Sends our writes to the API server at a bounded rate. It holds none back itself: it asks for the next when it may
// send one, so that nothing stale goes out.
class Errands {
 public:
  static constexpr size_t kMostAtOnce = 8;

  enum class Lane : uint8_t { marking, starting, removing };  // The most urgent first.
  static constexpr std::array<std::string_view, 3> kLanes = {"mark", "start", "remove"};

  struct Errand {
    net::HttpRequest request;
    std::function<bool(const ApiLine::Answer&)> settle;  // False if its lane should wait before it goes on.
  };

  struct Events {
    std::function<std::optional<Errand>(Lane)> next;
    std::function<void(Lane, const std::string& problem)> complain;  // At each wait, and with nothing once it is over.
  };

  Errands(io::Loop& loop, const Settings& settings, Events events);

  void wake();

 private:
  struct Wait {
    Time until;
    Backoff backoff{1s, 30s};
    bool has_complained = false;
  };

  void run();
  bool send_one(ApiLine& line);
  void settle(Lane lane, bool went_well, const ApiLine::Answer& answer);

  io::Loop& loop_;
  const Events events_;
  std::list<ApiLine> lines_;
  TokenBucket budget_;
  std::array<Wait, kLanes.size()> waits_;
  Timer next_;
};

}  // namespace fleet::kubernetes
