#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "net/certificates.h"

namespace boost::asio::ssl {
class context;
}

namespace fleet::net {

// Null means plain TCP.
using TlsContext = std::shared_ptr<boost::asio::ssl::context>;

// What the link of an agent or a node offers by ALPN. Any server takes the first, and ours knows a link by the second.
inline constexpr std::string_view kLinkProtocols = "\10http/1.1\12fleet-link";

// Verifies servers against `ca_file`, or against the system's bundle if that is empty.
Result<TlsContext> client_tls(const std::string& ca_file);
Result<TlsContext> server_tls(const std::string& cert_file, const std::string& key_file);
// For loopback, and a client that insists on TLS but checks nothing. Its key is never written anywhere.
Result<TlsContext> self_signed_tls();

// These two are for a server's context. The handshake proves only that a client has its certificate's key: whether
// that certificate is welcome is for `Authorities` to say, at each request.
void ask_for_certificates(const TlsContext& tls);
void speak_http2(const TlsContext& tls);

}  // namespace fleet::net
