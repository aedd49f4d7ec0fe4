#include "net/channel.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <vector>

#include "io/fd.h"

namespace fleet::net {

namespace asio = boost::asio;
using asio::ip::tcp;

struct Channel::State : std::enable_shared_from_this<State> {
  State(io::Loop& owner, Kind wanted, Events handlers) : loop(owner), kind(wanted), events(std::move(handlers)) {}

  void resolve(const HostPort& server) {
    const auto resolver = std::make_shared<tcp::resolver>(loop.context());
    resolver->async_resolve(server.host, std::to_string(server.port), tcp::resolver::numeric_service,
                            [self = shared_from_this(), resolver](boost::system::error_code error,
                                                                  const tcp::resolver::results_type& found) {
                              if (error) return self->fail(error.message());
                              self->untried.assign(found.begin(), found.end());
                              // Games mostly listen on IPv4 alone, and UDP would never learn that ::1 was wrong.
                              std::ranges::stable_partition(self->untried, [](const tcp::endpoint& endpoint) {
                                return endpoint.address().is_v6();
                              });
                              if (self->alive) self->connect_next();
                            });
  }

  void connect_next() {
    const tcp::endpoint endpoint = untried.back();
    untried.pop_back();
    watch.reset();
    const int type = kind == Kind::tcp ? SOCK_STREAM : SOCK_DGRAM;
    socket = io::Fd(::socket(endpoint.protocol().family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const linger reset{.l_onoff = 1, .l_linger = 0};
    const int on = 1;
    setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(socket.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) != 0 && errno != EINPROGRESS) {
      return connected(errno);
    }
    watch = std::make_unique<io::FdWatch>(loop, socket.get());
    watch->when_writable([self = shared_from_this()] {
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(self->socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      self->connected(error);
    });
  }

  void connected(int error) {
    if (error != 0) return untried.empty() ? fail(io::describe_errno(error, "cannot connect").message) : connect_next();
    await_bytes();
    events.opened();
  }

  void await_bytes() {
    watch->when_readable([self = shared_from_this()] { self->receive(); });
  }

  void receive() {
    std::string bytes(kind == Kind::udp ? 65536 : 16384, '\0');
    const ssize_t count = recv(socket.get(), bytes.data(), bytes.size(), 0);
    if (count < 0 && errno != EAGAIN) return fail(io::system_error("cannot receive").message);
    if (count == 0 && kind == Kind::tcp) return fail("the connection was closed");
    await_bytes();
    if (count > 0) events.received(std::string_view(bytes).substr(0, static_cast<size_t>(count)));
  }

  void fail(const std::string& problem) {
    if (!alive) return;
    alive = false;
    events.failed(problem);
  }

  io::Loop& loop;
  Kind kind;
  Events events;
  std::vector<tcp::endpoint> untried;
  io::Fd socket;
  std::unique_ptr<io::FdWatch> watch;
  bool alive = true;
};

Channel::Channel(io::Loop& loop, Kind kind, const HostPort& server, Events events)
    : state_(std::make_shared<State>(loop, kind, std::move(events))) {
  state_->resolve(server);
}

Channel::~Channel() {
  state_->alive = false;
  state_->watch.reset();
  state_->socket = {};
}

void Channel::send(std::string_view bytes) {
  if (::send(state_->socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes)) return;
  state_->loop.post([state = state_, problem = io::system_error("cannot send").message] { state->fail(problem); });
}

}  // namespace fleet::net
