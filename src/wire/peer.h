#pragma once

#include <memory>

#include "base/message_socket.h"
#include "base/scheduler.h"
#include "base/token_bucket.h"
#include "wire/requests.h"
#include "wire/silence_watch.h"

namespace fleet::wire {

// The end of a socket that an agent or a node has dialled: the handshake's rules, the budget, and requests with their
// replies.
class Peer {
 public:
  static constexpr Millis kHelloTimeout = 10s;
  static constexpr size_t kMaxOpenRequests = 1024;
  static constexpr double kFramesPerSecond = 2000;
  static constexpr double kFrameBurst = 5000;

  // Two error codes are ours: `offline`, for a request that was never sent, and `lost`, for one that may have been.
  using Replied = std::function<void(const Reply&)>;

  struct Events {
    std::function<void(const Json& frame)> hello;
    std::function<void(const Json& frame)> report;
    std::function<void(const std::string& why)> gone;  // The last thing that it does: the handler may destroy it.
    SilenceWatch::Report hearing;                      // Without it, only the dialect's limit is watched.
  };

  // Where the two protocols differ.
  struct Dialect {
    Seconds silence_limit;  // After which the socket is given up.
    bool has_text_ids;
    std::optional<Millis> ping_period;  // Agents are too many for one.
  };
  static constexpr Dialect kAgent{45s, false, std::nullopt};
  static constexpr Dialect kNode{65s, true, 4s};

  Peer(Scheduler& scheduler, Dialect dialect, std::unique_ptr<MessageSocket> socket, Events events);

  void send(const Json& frame) { socket_->send(frame.dump()); }
  void request(Json frame, Replied replied);
  void ping(Replied ponged);
  void check();  // A ping whose outcome is told through `hearing`.
  void refuse_hello(const std::string& why);
  void close(const std::string& reason, MessageSocket::Code code = MessageSocket::policy);

 private:
  bool admit_frame(bool is_pong = false);
  void receive(std::string_view text);
  void watch_silence();
  void end(const std::string& why);

  Scheduler& scheduler_;
  const Dialect dialect_;
  std::unique_ptr<MessageSocket> socket_;
  Events events_;
  Timer timer_;
  Time heard_at_;
  std::optional<SilenceWatch> watch_;  // From its hello on.
  bool greeted_ = false;
  TokenBucket budget_{kFramesPerSecond, kFrameBurst};
  int64_t free_frames_ = 0;  // Each request earns its reply, and the status before it.
  int64_t last_id_ = 0;
  std::map<int64_t, Replied> open_requests_;
  Replied ponged_;
};

inline Error offline() { return {"the server is not connected", "offline"}; }
inline Error lost() { return {"the server's agent did not answer", "lost"}; }

}  // namespace fleet::wire
