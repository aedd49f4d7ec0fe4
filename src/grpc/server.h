#pragma once

#include <map>

#include "grpc/session.h"
#include "net/listener.h"
#include "net/tls_filter.h"

namespace fleet::grpc {

// A gRPC port. All of it runs on the loop, and none of it waits for a client.
class Server {
 public:
  // At `max_connections`, the idlest that is not busy makes room.
  static Result<std::unique_ptr<Server>> open(io::Loop& loop, Service service, const HostPort& address,
                                              size_t max_connections);
  Server(io::Loop& loop, Service service, size_t max_connections)
      : loop_(loop), service_(std::move(service)), max_connections_(max_connections) {}

  uint16_t port() const { return listener_->port(); }
  net::Listener& listener() { return *listener_; }
  bool has_clients() const { return !clients_.empty(); }
  void set_tls(net::TlsContext tls) { tls_ = std::move(tls); }  // For connections from now on.

  // Tells every call that has begun, and drops all that clients who have left sent before they did.
  void fence();

 private:
  struct Client {
    Client(io::Fd connected, const Server& server, Task woken)
        : socket(std::move(connected)), watch(server.loop_, socket.get()), session(server.service_, std::move(woken)) {
      if (server.tls_) tls.emplace(server.tls_);
    }

    Result<> receive(std::string_view bytes);
    void fill_unsent();

    io::Fd socket;
    io::FdWatch watch;
    std::optional<net::TlsFilter> tls;
    Session session;
    std::string unsent;
    Time heard_at = io::now();
  };

  void accept(io::Fd socket);
  bool make_room();
  void read(uint64_t id);
  bool flush(uint64_t id);  // False if it has gone.

  io::Loop& loop_;
  const Service service_;
  const size_t max_connections_;
  net::TlsContext tls_;
  std::map<uint64_t, Client> clients_;
  uint64_t last_id_ = 0;
  std::unique_ptr<net::Listener> listener_;
  log::OncePerMinute full_;
  log::OncePerMinute broken_;
};

}  // namespace fleet::grpc
