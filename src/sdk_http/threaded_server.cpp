#include "sdk_http/threaded_server.h"

#include <sys/socket.h>
#include <algorithm>

#include "io/thread.h"

namespace fleet::sdk_http {

Result<std::unique_ptr<ThreadedServer>> ThreadedServer::open(io::Loop& loop, const HostPort& address, Limits limits,
                                                             Handler handler) {
  auto server = std::make_unique<ThreadedServer>(loop, limits, std::move(handler));
  auto listener =
      net::Listener::open(loop, address, [self = server.get()](io::Fd socket) { self->serve(std::move(socket)); });
  if (!listener) return listener.error();
  server->listener_ = std::move(*listener);
  return server;
}

ThreadedServer::ThreadedServer(io::Loop& loop, Limits limits, Handler handler)
    : limits_(limits), protocol_(make_protocol(std::move(handler))), forget_refused_(loop) {}

ThreadedServer::~ThreadedServer() {
  close();
  std::unique_lock lock(mutex_);
  client_left_.wait(lock, [this] { return clients_.empty(); });
}

bool ThreadedServer::has_clients() {
  const std::lock_guard lock(mutex_);
  return !clients_.empty();
}

bool ThreadedServer::cut_idlest() {
  // The newest connection is spared, since the room is made for it.
  const auto newest = std::prev(clients_.end());
  const auto idlest = std::ranges::min_element(clients_.begin(), newest, {}, &Connection::idle_since);
  if (idlest == newest || idlest->idle_since() == kNever) return false;
  idlest->cut();
  return true;
}

void ThreadedServer::refuse(std::list<Connection>::iterator client, std::string_view why) {
  constexpr size_t kMaxRefused = 32;
  refusals_.warn(io::now(), "answering 503 on port ", port(), ": ", why);
  const std::string body = refusal(503, std::string(why)).body;
  client->write(cat("HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nContent-Length: ",
                    body.size(), "\r\nConnection: close\r\n\r\n", body));
  client->flush();
  shutdown(client->fd(), SHUT_WR);
  refused_.splice(refused_.end(), clients_, client);
  if (refused_.size() > kMaxRefused) refused_.pop_front();
  forget_refused_.after(1s, [this] { refused_.clear(); });
}

void ThreadedServer::serve(io::Fd socket) {
  const std::lock_guard lock(mutex_);
  const auto client = clients_.emplace(clients_.end(), std::move(socket), limits_.timeout);
  client->become_idle(io::now());
  if (clients_.size() > limits_.connections) {
    if (!cut_idlest()) return refuse(client, cat("all ", limits_.connections, " connections are busy"));
    full_.warn(io::now(), "port ", port(), " has its ", limits_.connections, " connections: closing the idlest");
  }
  const bool started = io::start_detached([this, client] {
    protocol_(*client);
    const std::lock_guard leaving(mutex_);
    clients_.erase(client);
    client_left_.notify_all();
  });
  if (started) return;
  cut_idlest();  // So that there is a thread for the caller's next try.
  refuse(client, "the agent cannot start a thread for this connection: see ulimit -u and -v");
}

void ThreadedServer::fence() {
  if (listener_) listener_->accept_waiting();
  const std::lock_guard lock(mutex_);
  for (Connection& client : clients_) client.fence();
}

void ThreadedServer::close() {
  listener_.reset();
  const std::lock_guard lock(mutex_);
  for (Connection& client : clients_) client.cut();
}

}  // namespace fleet::sdk_http
