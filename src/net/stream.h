#pragma once

// Inside net/ only: this header is slow to compile.

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/role.hpp>
#include <boost/container/static_vector.hpp>
#include <functional>
#include <memory>

#include "base/url.h"
#include "net/tls.h"

namespace fleet::net {

namespace asio = boost::asio;
using SocketError = boost::system::error_code;

// A TCP connection, with or without TLS, as one type: Beast's templates are compiled and linked once, not twice.
class Stream {
 public:
  using executor_type = asio::ip::tcp::socket::executor_type;

  Stream(asio::ip::tcp::socket socket, const TlsContext& tls);
  Stream(Stream&&) noexcept;
  ~Stream();

  executor_type get_executor() { return socket().get_executor(); }
  asio::ip::tcp::socket& socket();
  std::string peer_address();
  CertificateChain peer_certificates() const;
  void close();  // Pending operations fail.

  // Resolves, connects and, with TLS, verifies that the peer is `server`. The stream must outlive `done`.
  void connect(const HostPort& server, std::function<void(SocketError)> done);
  void accept(std::function<void(SocketError)> done);
  void be_a_link();                // At either end, before the handshake.
  void prefer_family(int family);  // Before connect(), which then tries a name's addresses of that family first.

  // Asio's stream concept.
  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    read_some(gather<asio::mutable_buffer>(buffers), erase(std::forward<Handler>(handler)));
  }
  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    write_some(gather<asio::const_buffer>(buffers), erase(std::forward<Handler>(handler)));
  }

  // Beast's hooks for ending a WebSocket.
  friend void beast_close_socket(Stream& stream) { stream.close(); }
  template <typename Handler>
  friend void async_teardown(boost::beast::role_type, Stream& stream, Handler&& handler) {
    stream.tear_down(
        erase([done = std::forward<Handler>(handler)](SocketError, size_t) mutable { done(SocketError()); }));
  }

 private:
  using Completion = std::function<void(SocketError, size_t)>;
  template <typename Buffer>
  using Pieces = boost::container::static_vector<Buffer, 16>;

  template <typename Handler>
  static Completion erase(Handler&& handler) {
    return [held = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
               SocketError error, size_t count) { (*held)(error, count); };
  }

  template <typename Buffer, typename Buffers>
  static Pieces<Buffer> gather(const Buffers& buffers) {
    Pieces<Buffer> pieces;
    auto piece = asio::buffer_sequence_begin(buffers);
    for (; piece != asio::buffer_sequence_end(buffers) && pieces.size() < pieces.capacity(); ++piece) {
      pieces.emplace_back(*piece);
    }
    return pieces;
  }

  void read_some(const Pieces<asio::mutable_buffer>& pieces, Completion done);
  void write_some(const Pieces<asio::const_buffer>& pieces, Completion done);
  void tear_down(Completion done);

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fleet::net
