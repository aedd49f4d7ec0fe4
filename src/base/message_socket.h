#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace fleet {

// An open WebSocket, as the code at either end of the agent socket sees it. net/ has the real one, and the
// simulation one that loses things. Destroying it cuts the connection, unless close() has begun; no event follows.
// No event is delivered from inside a call.
class MessageSocket {
 public:
  enum Code : uint16_t { normal = 1000, going_away = 1001, lost = 1006, policy = 1008, too_big = 1009 };

  struct Events {
    std::function<void(std::string_view message)> message;
    std::function<void(bool is_pong)> pulse;  // A ping or a pong arrived.
    std::function<void(uint16_t code, const std::string& reason)> closed;
  };

  MessageSocket() = default;
  MessageSocket(const MessageSocket&) = delete;
  MessageSocket& operator=(const MessageSocket&) = delete;
  virtual ~MessageSocket() = default;

  virtual void start(Events events) = 0;
  virtual void send(std::string message) = 0;
  virtual void ping() = 0;  // After what is queued, so the pong says that it was all read.
  virtual void close(Code code, const std::string& reason) = 0;  // After what is queued.
  virtual size_t queued_bytes() const = 0;
};

// How a dial ended: with a socket, or with a problem and perhaps the HTTP status that refused the upgrade.
struct Dialled {
  std::unique_ptr<MessageSocket> socket;
  int status = 0;
  std::string problem;
};

}  // namespace fleet
