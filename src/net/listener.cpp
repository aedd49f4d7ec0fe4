#include "net/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace fleet::net {
namespace {

constexpr int kOff = 0;
constexpr int kOn = 1;
constexpr int kPerTurn = 64;  // So that in a rush, those accepted are served before more pile up.
constexpr Millis kRetryDelay = 50ms;

sockaddr_in6 local_address(int socket) {
  sockaddr_in6 address{};  // IPv4's family and port stand at the same offsets.
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return address;
}

}  // namespace

Result<std::unique_ptr<Listener>> Listener::open(io::Loop& loop, const HostPort& address, Accepted accepted) {
  const std::string failure = "cannot listen on " + address.str();
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    return Error{failure + ": " + gai_strerror(code)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);

  io::Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // [::] means every address, whatever net.ipv6.bindv6only says, and also on a kernel that has no IPv6.
  if (!socket && errno == EAFNOSUPPORT && address.host == "::") {
    return open(loop, {"0.0.0.0", address.port}, std::move(accepted));
  }
  if (!socket) return io::system_error(failure);
  if (found->ai_family == AF_INET6) setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &kOff, sizeof kOff);
  // Not SO_REUSEPORT, which would let a second program share a port that is taken.
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  // A short backlog would stall a burst of connects for a second each.
  if (bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(socket.get(), SOMAXCONN) != 0) {
    return io::system_error(failure);
  }
  return std::make_unique<Listener>(loop, std::move(socket), std::move(accepted));
}

Listener::Listener(io::Loop& loop, io::Fd socket, Accepted accepted)
    : socket_(std::move(socket)), watch_(loop, socket_.get()), retry_(loop), accepted_(std::move(accepted)) {
  watch_.when_readable([this] { accept_some(kPerTurn); });
}

uint16_t Listener::port() const { return ntohs(local_address(socket_.get()).sin6_port); }
int Listener::family() const { return local_address(socket_.get()).sin6_family; }

void Listener::accept_waiting() { accept_some(SOMAXCONN); }

void Listener::accept_some(int most) {
  for (int round = 0; round < most; ++round) {
    io::Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (connection) {
      if (!admits_ || admits_(connection.get())) accepted_(std::move(connection));
    } else if (errno == EAGAIN) {
      break;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      // Out of descriptors: the socket stays readable, so waiting on it would spin.
      exhausted_.warn(io::now(), io::system_error("cannot accept a connection").message, "; see ulimit -n");
      return retry_.after(kRetryDelay, [this] { accept_some(kPerTurn); });
    }
  }
  watch_.when_readable([this] { accept_some(kPerTurn); });
}

}  // namespace fleet::net
