#pragma once

#include <map>

#include "net/listener.h"
#include "sdk_grpc/session.h"

namespace fleet::sdk_grpc {

// The SDK's gRPC port. All of it runs on the loop, and none of it waits for a client.
class Server {
 public:
  // At `max_connections`, the idlest that has no stream open makes room.
  static Result<std::unique_ptr<Server>> open(Host host, const HostPort& address, size_t max_connections);
  Server(Host host, size_t max_connections) : host_(std::move(host)), max_connections_(max_connections) {}

  uint16_t port() const { return listener_->port(); }
  net::Listener& listener() { return *listener_; }
  bool has_clients() const { return !clients_.empty(); }

  // Makes stale every call that has begun, and drops all that clients who have left sent before they did.
  void fence();

 private:
  struct Client {
    Client(io::Fd connected, const Host& host, Task woken)
        : socket(std::move(connected)), watch(host.loop, socket.get()), session(host, std::move(woken)) {}

    io::Fd socket;
    io::FdWatch watch;
    Session session;
    std::string unsent;
    Time heard_at = io::now();
  };

  void accept(io::Fd socket);
  bool make_room();
  void read(uint64_t id);
  bool flush(uint64_t id);  // False if it has gone.

  const Host host_;
  const size_t max_connections_;
  std::map<uint64_t, Client> clients_;
  uint64_t last_id_ = 0;
  std::unique_ptr<net::Listener> listener_;
  log::OncePerMinute full_;
  log::OncePerMinute broken_;
};

}  // namespace fleet::sdk_grpc
