#pragma once

#include <functional>
#include <memory>

#include "base/url.h"
#include "io/fd.h"
#include "io/log.h"
#include "io/loop.h"

namespace fleet::net {

// Accepts TCP connections on the loop. The sockets that it hands over are blocking, with Nagle's delay off.
class Listener {
 public:
  using Accepted = std::function<void(io::Fd)>;

  static Result<std::unique_ptr<Listener>> open(io::Loop& loop, const HostPort& address, Accepted accepted);
  Listener(io::Loop& loop, io::Fd socket, Accepted accepted);

  uint16_t port() const;
  int family() const;

  void admit_only(std::function<bool(int connection)> admits) { admits_ = std::move(admits); }  // Others are closed.

  // Hands over every connection that waits now.
  void accept_waiting();

 private:
  void accept_some(int most);

  io::Fd socket_;
  io::FdWatch watch_;
  Timer retry_;
  Accepted accepted_;
  std::function<bool(int)> admits_;
  log::OncePerMinute exhausted_;
};

}  // namespace fleet::net
