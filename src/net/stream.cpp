#include "net/stream.h"

#include <algorithm>
#include <boost/asio/connect.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/error.hpp>

namespace fleet::net {

using asio::ip::tcp;

namespace {

SocketError tls_failure(int kind) {
  if (kind == SSL_ERROR_ZERO_RETURN) return asio::error::eof;
  if (kind == SSL_ERROR_SYSCALL && errno != 0) return {errno, boost::system::system_category()};
  const auto code = ERR_get_error();
  if (code == 0 || ERR_GET_REASON(code) == SSL_R_UNEXPECTED_EOF_WHILE_READING) {
    return asio::ssl::error::stream_truncated;
  }
  return {static_cast<int>(code), asio::error::get_ssl_category()};
}

}  // namespace

// OpenSSL is given the socket itself. Asio's ssl::stream would keep four buffers of 17 KB for each connection.
struct Stream::Parts {
  using Step = std::function<int(SSL*, size_t& count)>;

  explicit Parts(tcp::socket opened) : socket(std::move(opened)) {}

  // Repeats the step whenever the socket is ready for it. `done` never runs from inside the first call.
  void drive(Step step, Completion done) {
    size_t count = 0;
    SocketError error = asio::error::operation_aborted;
    if (socket.is_open()) {
      ERR_clear_error();
      errno = 0;
      const int outcome = SSL_get_error(tls.get(), step(tls.get(), count));
      if (outcome == SSL_ERROR_WANT_READ || outcome == SSL_ERROR_WANT_WRITE) {
        return socket.async_wait(outcome == SSL_ERROR_WANT_READ ? tcp::socket::wait_read : tcp::socket::wait_write,
                                 [this, step = std::move(step), done = std::move(done)](SocketError failed) mutable {
                                   if (failed) return done(failed, 0);
                                   drive(std::move(step), std::move(done));
                                 });
      }
      error = outcome == SSL_ERROR_NONE ? SocketError() : tls_failure(outcome);
    }
    asio::post(socket.get_executor(), [done = std::move(done), error, count] { done(error, count); });
  }

  void handshake(int (*side)(SSL*), std::function<void(SocketError)> done) {
    SocketError ignored;
    socket.set_option(tcp::no_delay(true), ignored);
    if (!tls) return done({});
    socket.non_blocking(true, ignored);
    SSL_set_fd(tls.get(), socket.native_handle());
    drive([side](SSL* ssl, size_t&) { return side(ssl); },
          [done = std::move(done)](SocketError error, size_t) { done(error); });
  }

  // Having a socket closed with unread bytes would reset the peer, which could lose what we said last.
  void discard_until_closed(Completion done) {
    thread_local std::array<char, 2048> discarded;
    socket.async_read_some(asio::buffer(discarded), [this, done = std::move(done)](SocketError error, size_t) {
      if (error) return done(error, 0);
      discard_until_closed(done);
    });
  }

  tcp::socket socket;
  std::unique_ptr<SSL, void (*)(SSL*)> tls{nullptr, SSL_free};
  bool closed = false;
  int preferred_family = AF_UNSPEC;
};

Stream::Stream(tcp::socket socket, const TlsContext& tls) : parts_(std::make_unique<Parts>(std::move(socket))) {
  if (!tls) return;
  parts_->tls.reset(SSL_new(tls->native_handle()));
  if (!parts_->tls) std::abort();  // Out of memory. To go on would be to send secrets in the clear.
}

Stream::Stream(Stream&&) noexcept = default;
Stream::~Stream() = default;

tcp::socket& Stream::socket() { return parts_->socket; }

std::string Stream::peer_address() {
  SocketError ignored;
  const asio::ip::address address = socket().remote_endpoint(ignored).address();
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address.to_string();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
}

CertificateChain Stream::peer_certificates() const {
  return parts_->tls ? certificates_of_peer(*parts_->tls) : CertificateChain();
}

void Stream::close() {
  SocketError ignored;
  parts_->closed = true;
  socket().close(ignored);
}

void Stream::connect(const HostPort& server, std::function<void(SocketError)> done) {
  SocketError not_an_address;
  const asio::ip::address address = asio::ip::make_address(server.host, not_an_address);
  if (parts_->tls) {
    SSL* ssl = parts_->tls.get();
    // Takes a name or an address, and has the handshake check the certificate against it.
    SSL_set1_host(ssl, server.host.c_str());
    if (not_an_address) SSL_set_tlsext_host_name(ssl, server.host.c_str());
  }
  Parts& parts = *parts_;
  const auto dial = [&parts, done = std::move(done)](SocketError error, std::vector<tcp::endpoint> endpoints) {
    if (error || parts.closed) return done(error ? error : asio::error::operation_aborted);
    std::ranges::stable_partition(
        endpoints, [&](const tcp::endpoint& one) { return one.protocol().family() == parts.preferred_family; });
    asio::async_connect(parts.socket, endpoints, [&parts, done](SocketError failed, const tcp::endpoint&) {
      if (failed) return done(failed);
      parts.handshake(SSL_connect, done);
    });
  };
  if (!not_an_address) return dial({}, {{address, server.port}});  // Spares the resolver's thread.
  const auto resolver = std::make_shared<tcp::resolver>(get_executor());
  resolver->async_resolve(server.host, std::to_string(server.port), tcp::resolver::numeric_service,
                          [resolver, dial](SocketError error, const tcp::resolver::results_type& found) {
                            dial(error, {found.begin(), found.end()});
                          });
}

void Stream::prefer_family(int family) { parts_->preferred_family = family; }

void Stream::be_a_link() {
  if (!parts_->tls) return;
  SSL_set_alpn_protos(parts_->tls.get(), reinterpret_cast<const unsigned char*>(kLinkProtocols.data()),
                      kLinkProtocols.size());
  // A link dials again when its instance has gone, and the tickets' key with it.
  SSL_set_num_tickets(parts_->tls.get(), 0);
}

void Stream::accept(std::function<void(SocketError)> done) { parts_->handshake(SSL_accept, std::move(done)); }

void Stream::read_some(const Pieces<asio::mutable_buffer>& pieces, Completion done) {
  if (!parts_->tls || asio::buffer_size(pieces) == 0) return socket().async_read_some(pieces, std::move(done));
  const asio::mutable_buffer room = *std::ranges::find_if(pieces, &asio::mutable_buffer::size);
  parts_->drive([room](SSL* ssl, size_t& count) { return SSL_read_ex(ssl, room.data(), room.size(), &count); },
                std::move(done));
}

void Stream::write_some(const Pieces<asio::const_buffer>& pieces, Completion done) {
  if (!parts_->tls || asio::buffer_size(pieces) == 0) return socket().async_write_some(pieces, std::move(done));
  const auto write_record = [pieces](SSL* ssl, size_t& count) {
    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;  // NOLINT(*-member-init): only what is copied in is read
    return SSL_write_ex(ssl, record.data(), asio::buffer_copy(asio::buffer(record), pieces), &count);
  };
  parts_->drive(write_record, std::move(done));
}

void Stream::tear_down(Completion done) {
  SocketError ignored;
  socket().shutdown(tcp::socket::shutdown_send, ignored);
  parts_->discard_until_closed(std::move(done));
}

}  // namespace fleet::net
