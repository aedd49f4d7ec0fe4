#pragma once

#include <memory>

#include "net/handshake_queue.h"
#include "net/listener.h"
#include "net/websocket.h"

namespace fleet::net {

struct HttpResponse {
  int status = 200;
  std::string_view content_type;
  std::string body;
  Headers headers;

  // For a body that is too large to hold. `read` is asked for each piece once the last has been sent, and gives it on
  // the loop, later. An empty one breaks the answer off.
  struct Pieces {
    size_t bytes = 0;
    std::function<void(std::function<void(std::string piece)> give)> read;
  };
  Pieces pieces;
};

// One request. Answer it once, now or later, with respond(), begin_stream() or upgrade().
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  virtual std::string_view method() const = 0;
  virtual std::string_view target() const = 0;
  virtual std::string_view header(std::string_view name) const = 0;
  virtual std::string list_header(std::string_view name) const = 0;  // All of that name, joined by commas.
  virtual const std::string& body() const = 0;
  virtual std::string peer_address() = 0;
  virtual CertificateChain peer_certificates() const = 0;
  virtual bool wants_websocket() const = 0;
  virtual bool client_left() = 0;

  virtual void respond(HttpResponse response) = 0;
  virtual std::unique_ptr<MessageSocket> upgrade(size_t max_message_bytes) = 0;

  // A 200 whose body comes piece by piece. stream() answers false once the reader has left or fallen too far behind.
  virtual void begin_stream(std::string_view content_type) = 0;
  virtual bool stream(std::string_view piece) = 0;
  virtual bool is_backed_up() const = 0;  // The reader has yet to take an earlier piece.
  virtual void end_stream() = 0;
};

// An HTTP server on the loop. No client can hold more than its share of memory or time.
class HttpServer {
 public:
  static constexpr size_t kMaxHeaderBytes = 16 << 10;
  static constexpr size_t kMaxBodyBytes = 64 << 10;
  static constexpr size_t kMaxConnections = 4096;  // Not counting those that became WebSockets.
  static constexpr Millis kRequestTimeout = 10s;  // From a request's first byte to its last, or for each kMaxBodyBytes.
  static constexpr Millis kIdleTimeout = 75s;     // Longer than load balancers keep an idle connection.
  static constexpr Millis kWriteTimeout = 30s;

  struct Handlers {
    std::function<void(const std::shared_ptr<HttpExchange>&)> request;
    std::function<HttpResponse(int status, const std::string& message)> refusal;
    std::function<size_t(const HttpExchange& headers)> body_limit = [](const HttpExchange&) { return kMaxBodyBytes; };
    std::function<size_t()> room_for_links = [] {
      return 0;
    };  // How many more agents and nodes there are descriptors for.
  };

  static Result<std::unique_ptr<HttpServer>> open(io::Loop& loop, const HostPort& address, TlsContext tls,
                                                  size_t max_connections, Handlers handlers);
  ~HttpServer();

  uint16_t port() const { return port_; }
  void set_tls(TlsContext tls);  // For connections from now on.

  // Takes no more requests, and calls `drained` once those in progress are answered.
  void drain(Task drained);

 private:
  HttpServer() = default;

  bool make_room();
  void serve(io::Fd socket, const Task& finished_link);

  class Session;
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::unique_ptr<Listener> listener_;
  std::optional<HandshakeQueue> handshakes_;
  uint16_t port_ = 0;
};

}  // namespace fleet::net
