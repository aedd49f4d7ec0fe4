#pragma once

#include <atomic>
#include <memory>

#include "sdk_http/connection.h"
#include "sdk_http/http.h"

namespace fleet::sdk_http {

struct Client {
  Client(io::Fd socket, Millis timeout) : connection(std::move(socket), timeout) {}

  Connection connection;
  std::atomic<bool> busy = false;  // It is being answered, or it watches.
  std::atomic<Time> answered_at = Time();
  std::atomic<uint64_t> fences = 0;
  std::atomic<bool> left_before_fence = false;
};

// HTTP and WebSocket on one connection. This keeps cpp-httplib, which is slow to compile, in one file.
class Protocol {
 public:
  virtual ~Protocol() = default;
  virtual void serve(Client& client) = 0;  // Until the connection ends.
};

std::unique_ptr<Protocol> make_protocol(Handler handler);

}  // namespace fleet::sdk_http
