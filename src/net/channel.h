#pragma once

#include <memory>

#include "base/url.h"
#include "io/loop.h"

namespace fleet::net {

// A client's TCP or UDP connection. No event is delivered from inside a call, or after it is destroyed.
class Channel {
 public:
  enum class Kind : uint8_t { tcp, udp };

  struct Events {
    std::function<void()> opened;
    std::function<void(std::string_view bytes)> received;  // With UDP, one datagram.
    std::function<void(const std::string& problem)> failed;
  };

  Channel(io::Loop& loop, Kind kind, const HostPort& server, Events events);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  // Resets a TCP connection, which leaves no TIME_WAIT at either end to keep the server from binding its port again.
  ~Channel();

  // For short messages only: a peer whose buffers cannot take one at once has failed.
  void send(std::string_view bytes);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace fleet::net
