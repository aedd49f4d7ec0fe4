#include "net/stream.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>

namespace fleet::net {

using asio::ip::tcp;

struct Stream::Parts {
  using Tls = asio::ssl::stream<tcp::socket&>;

  explicit Parts(tcp::socket opened) : socket(std::move(opened)) {}

  void handshake(Tls::handshake_type side, std::function<void(ErrorCode)> done) {
    ErrorCode ignored;
    socket.set_option(tcp::no_delay(true), ignored);
    if (tls) return tls->async_handshake(side, std::move(done));
    done({});
  }

  // Having a socket closed with unread bytes would reset the peer, which could lose what we said last.
  void discard_until_closed(Completion done) {
    thread_local std::array<char, 2048> discarded;
    socket.async_read_some(asio::buffer(discarded), [this, done = std::move(done)](ErrorCode error, size_t) {
      if (error) return done(error, 0);
      discard_until_closed(done);
    });
  }

  tcp::socket socket;
  std::unique_ptr<Tls> tls;
  bool closed = false;
};

Stream::Stream(tcp::socket socket, const TlsContext& tls) : parts_(std::make_unique<Parts>(std::move(socket))) {
  if (tls) parts_->tls = std::make_unique<Parts::Tls>(parts_->socket, *tls);
}

Stream::Stream(Stream&&) noexcept = default;
Stream::~Stream() = default;

tcp::socket& Stream::socket() { return parts_->socket; }

std::string Stream::peer_address() {
  ErrorCode ignored;
  const asio::ip::address address = socket().remote_endpoint(ignored).address();
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address.to_string();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
}

void Stream::close() {
  ErrorCode ignored;
  parts_->closed = true;
  socket().close(ignored);
}

void Stream::connect(const HostPort& server, std::function<void(ErrorCode)> done) {
  ErrorCode not_an_address;
  const asio::ip::address address = asio::ip::make_address(server.host, not_an_address);
  if (parts_->tls) {
    SSL* ssl = parts_->tls->native_handle();
    // Takes a name or an address, and has the handshake check the certificate against it.
    SSL_set1_host(ssl, server.host.c_str());
    if (not_an_address) SSL_set_tlsext_host_name(ssl, server.host.c_str());
  }
  Parts& parts = *parts_;
  const auto dial = [&parts, done = std::move(done)](ErrorCode error, const std::vector<tcp::endpoint>& endpoints) {
    if (error || parts.closed) return done(error ? error : asio::error::operation_aborted);
    asio::async_connect(parts.socket, endpoints, [&parts, done](ErrorCode failed, const tcp::endpoint&) {
      if (failed) return done(failed);
      parts.handshake(Parts::Tls::client, done);
    });
  };
  if (!not_an_address) return dial({}, {{address, server.port}});  // Spares the resolver's thread.
  const auto resolver = std::make_shared<tcp::resolver>(get_executor());
  resolver->async_resolve(server.host, std::to_string(server.port), tcp::resolver::numeric_service,
                          [resolver, dial](ErrorCode error, const tcp::resolver::results_type& found) {
                            dial(error, {found.begin(), found.end()});
                          });
}

void Stream::accept(std::function<void(ErrorCode)> done) { parts_->handshake(Parts::Tls::server, std::move(done)); }

void Stream::read_some(const Pieces<asio::mutable_buffer>& pieces, Completion done) {
  if (parts_->tls) return parts_->tls->async_read_some(pieces, std::move(done));
  socket().async_read_some(pieces, std::move(done));
}

void Stream::write_some(const Pieces<asio::const_buffer>& pieces, Completion done) {
  if (parts_->tls) return parts_->tls->async_write_some(pieces, std::move(done));
  socket().async_write_some(pieces, std::move(done));
}

void Stream::tear_down(Completion done) {
  ErrorCode ignored;
  socket().shutdown(tcp::socket::shutdown_send, ignored);
  parts_->discard_until_closed(std::move(done));
}

}  // namespace fleet::net
