#include "grpc/server.h"

#include <sys/socket.h>
#include <algorithm>

#include "base/text.h"

namespace fleet::grpc {

namespace {

constexpr size_t kBytesPerTurn = 16 << 10;  // Each way, so that no client keeps the loop.
constexpr std::string_view kAnswerToHttp1 =
    "HTTP/1.1 505 HTTP Version Not Supported\r\nConnection: close\r\n\r\nThis port speaks gRPC. ";

ssize_t send_now(const io::Fd& socket, std::string_view bytes) {
  return send(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

Result<> Server::Client::receive(std::string_view bytes) {
  if (!tls) return session.receive(bytes);
  const Result<std::string> plain = tls->decrypt(bytes);
  if (!plain) return plain.error();
  if (tls->is_open() && session.client_certificates.empty()) session.client_certificates = tls->peer_certificates();
  return session.receive(*plain);
}

void Server::Client::fill_unsent() {
  if (!tls) return session.write_to(unsent, kBytesPerTurn);
  std::string plain;
  if (tls->is_open()) session.write_to(plain, kBytesPerTurn - std::min(kBytesPerTurn, unsent.size()));
  tls->encrypt(plain, unsent);
}

Result<std::unique_ptr<Server>> Server::open(io::Loop& loop, Service service, const HostPort& address,
                                             size_t max_connections) {
  auto server = std::make_unique<Server>(loop, std::move(service), max_connections);
  auto listener =
      net::Listener::open(loop, address, [self = server.get()](io::Fd socket) { self->accept(std::move(socket)); });
  if (!listener) return listener.error();
  server->listener_ = std::move(*listener);
  return server;
}

bool Server::make_room() {
  const auto idle_since = [](const auto& entry) {
    return entry.second.session.is_busy() ? kNever : entry.second.heard_at;
  };
  const auto idlest = std::ranges::min_element(clients_, {}, idle_since);
  const bool found = idlest != clients_.end() && idle_since(*idlest) != kNever;
  full_.warn(io::now(), "port ", port(), " has its ", max_connections_,
             " connections: ", found ? "closing the idlest" : "refusing more, since each has a stream open");
  if (found) clients_.erase(idlest);
  return found;
}

void Server::accept(io::Fd socket) {
  if (clients_.size() >= max_connections_ && !make_room()) return;
  // Otherwise the kernel would hold megabytes for a reader that has stopped, on top of what we count.
  constexpr int kSendBuffer = 128 << 10;
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &kSendBuffer, sizeof kSendBuffer);
  const uint64_t id = ++last_id_;
  Client& client = clients_.try_emplace(id, std::move(socket), *this, [this, id] { flush(id); }).first->second;
  client.watch.when_readable([this, id] { read(id); });
}

// It reads on while its answers wait, since a game that has stopped reading may still be sending pings.
void Server::read(uint64_t id) {
  Client& client = clients_.at(id);
  std::array<char, kBytesPerTurn> bytes;
  const ssize_t count = recv(client.socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count == 0 || (count < 0 && errno != EAGAIN)) {
    clients_.erase(id);
    return;
  }
  client.heard_at = io::now();
  const Result<> taken = client.receive({bytes.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))});
  if (!taken) {
    broken_.warn(io::now(), "closing a connection to the gRPC port: ", taken.error().message);
    const std::string farewell =
        taken.error().code == "not_http2" ? cat(kAnswerToHttp1, service_.where_rest_is, "\n") : "";
    if (client.tls) client.tls->encrypt(farewell, client.unsent);  // Or TLS's own alert.
    send_now(client.socket, client.tls ? client.unsent : farewell);
    clients_.erase(id);
  } else if (flush(id)) {
    client.watch.when_readable([this, id] { read(id); });
  }
}

bool Server::flush(uint64_t id) {
  Client& client = clients_.at(id);
  client.fill_unsent();
  const bool has_more = client.unsent.size() >= kBytesPerTurn;
  const ssize_t sent = client.unsent.empty() ? 0 : send_now(client.socket, client.unsent);
  // If it has left, what it sent first, such as a Shutdown, is still to be read.
  const bool has_left = sent < 0 && errno != EAGAIN;
  client.unsent.erase(0, has_left ? std::string::npos : std::max<ssize_t>(sent, 0));
  if (client.unsent.empty()) client.session.all_sent();
  if (has_more || !client.unsent.empty()) {
    if (!has_left) client.watch.when_writable([this, id] { flush(id); });
  } else if (client.session.is_over()) {
    clients_.erase(id);
    return false;
  }
  return true;
}

void Server::fence() {
  listener_->accept_waiting();
  std::erase_if(clients_, [](const auto& entry) { return io::has_hung_up(entry.second.socket.get()); });
  for (auto& [id, client] : clients_) client.session.fence();
}

}  // namespace fleet::grpc
