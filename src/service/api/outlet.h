#pragma once

#include "net/http_server.h"
#include "net/websocket.h"

namespace fleet::api {

// Where a stream's NDJSON goes: an HTTP body or, for a caller that asks for one, a WebSocket. A browser has only six
// HTTP connections for all its tabs.
class Outlet {
 public:
  explicit Outlet(std::shared_ptr<net::HttpExchange> exchange) : exchange_(std::move(exchange)) {
    constexpr size_t kMaxBytesHeard = 64;
    if (!exchange_->wants_websocket()) {
      exchange_->begin_stream("application/x-ndjson");
      return;
    }
    socket_ = exchange_->upgrade(kMaxBytesHeard);
    socket_->start({.message = [](std::string_view) {},
                    .pulse = [](bool) {},
                    .closed = [is_open = is_open_](uint16_t, const std::string&) { *is_open = false; }});
  }

  // False once the reader has left or fallen too far behind.
  bool write(std::string_view lines) {
    if (!socket_) return exchange_->stream(lines);
    if (!*is_open_ || socket_->queued_bytes() > net::kMaxQueuedBytes) return false;
    if (!lines.empty()) socket_->send(std::string(lines));
    return true;
  }

  void end() { socket_ ? socket_->close(MessageSocket::normal, "") : exchange_->end_stream(); }

 private:
  std::shared_ptr<net::HttpExchange> exchange_;
  std::unique_ptr<MessageSocket> socket_;
  std::shared_ptr<bool> is_open_ = std::make_shared<bool>(true);
};

}  // namespace fleet::api
