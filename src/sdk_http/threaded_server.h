#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "net/listener.h"
#include "sdk_http/protocol.h"

namespace fleet::sdk_http {

// An HTTP server with a thread for each connection. cpp-httplib's own pool would let a few idle connections or
// watchers starve every route, and its stop() waits for them.
class ThreadedServer {
 public:
  struct Limits {
    size_t connections;  // At the limit, the one that has been idle longest makes room.
    Millis timeout;      // With a client that sends or reads nothing. 0 is for ever.
  };

  // `handler` is called from the connections' threads; everything else belongs to the loop.
  static Result<std::unique_ptr<ThreadedServer>> open(io::Loop& loop, const HostPort& address, Limits limits,
                                                      Handler handler);
  ThreadedServer(io::Loop& loop, Limits limits, Handler handler);
  ~ThreadedServer();

  uint16_t port() const { return listener_->port(); }
  net::Listener& listener() { return *listener_; }
  bool has_clients();

  // Makes stale every request that has begun, and all that clients who have left sent before they did.
  void fence();

  void close();  // Refuses new connections and ends the open ones, without waiting for them.

 private:
  void serve(io::Fd socket);
  bool cut_idlest();
  void refuse(std::list<Connection>::iterator client, std::string_view why);

  Limits limits_;
  Protocol protocol_;
  std::unique_ptr<net::Listener> listener_;
  std::list<Connection> refused_;  // Kept open for a moment, or they might never read why.
  Timer forget_refused_;
  log::OncePerMinute full_;
  log::OncePerMinute refusals_;
  std::mutex mutex_;
  std::condition_variable client_left_;
  std::list<Connection> clients_;
};

}  // namespace fleet::sdk_http
