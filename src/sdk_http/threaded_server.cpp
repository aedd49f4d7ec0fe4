#include "sdk_http/threaded_server.h"

#include <algorithm>

#include "io/thread.h"
#include "sdk_http/protocol.h"

namespace fleet::sdk_http {

Result<std::unique_ptr<ThreadedServer>> ThreadedServer::open(io::Loop& loop, const HostPort& address, Limits limits,
                                                             Handler handler) {
  auto server = std::make_unique<ThreadedServer>(limits, std::move(handler));
  auto listener =
      net::Listener::open(loop, address, [self = server.get()](io::Fd socket) { self->serve(std::move(socket)); });
  if (!listener) return listener.error();
  server->listener_ = std::move(*listener);
  return server;
}

ThreadedServer::ThreadedServer(Limits limits, Handler handler)
    : limits_(limits), protocol_(make_protocol(std::move(handler))) {}

ThreadedServer::~ThreadedServer() {
  close();
  std::unique_lock lock(mutex_);
  client_left_.wait(lock, [this] { return clients_.empty(); });
}

bool ThreadedServer::make_room() {
  if (clients_.size() < limits_.connections) return true;
  const auto spare =
      std::ranges::find_if(clients_, [](const Client& one) { return !one.busy && !one.connection.is_cut(); });
  if (spare == clients_.end()) return false;
  spare->connection.cut();
  return true;
}

void ThreadedServer::serve(io::Fd socket) {
  const std::lock_guard lock(mutex_);
  if (!make_room()) return;
  const auto client = clients_.emplace(clients_.end(), std::move(socket), limits_.patience);
  const bool started = io::start_detached([this, client] {
    protocol_->serve(*client);
    const std::lock_guard leaving(mutex_);
    clients_.erase(client);
    client_left_.notify_all();
  });
  if (!started) clients_.erase(client);
}

void ThreadedServer::fence() {
  if (listener_) listener_->accept_waiting();
  const std::lock_guard lock(mutex_);
  for (Client& client : clients_) {
    ++client.fences;
    if (client.connection.client_left()) client.left_before_fence = true;
  }
}

void ThreadedServer::close() {
  listener_.reset();
  const std::lock_guard lock(mutex_);
  for (Client& client : clients_) client.connection.cut();
}

}  // namespace fleet::sdk_http
