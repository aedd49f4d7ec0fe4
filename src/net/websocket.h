#pragma once

#include <utility>
#include <vector>

#include "base/message_socket.h"
#include "base/url.h"
#include "io/loop.h"
#include "net/tls.h"

namespace fleet::net {

using Headers = std::vector<std::pair<std::string, std::string>>;

// A peer that leaves this much unread is cut off.
inline constexpr size_t kMaxQueuedBytes = 8 << 20;

struct WebSocketDial {
  Url url;
  TlsContext tls;
  Headers headers;
  size_t max_message_bytes;
  Millis timeout;
  int preferred_family = 0;  // AF_INET or AF_INET6, or 0 for the system's order.
};

// Calls `done` exactly once, later.
void dial_websocket(io::Loop& loop, const WebSocketDial& dial, std::function<void(Dialled)> done);

class Stream;

// Answers the upgrade request whose bytes are `request`.
std::unique_ptr<MessageSocket> accept_websocket(io::Loop& loop, Stream stream, std::string request,
                                                std::string subprotocol, size_t max_message_bytes);

}  // namespace fleet::net
