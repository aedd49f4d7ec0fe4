#pragma once

#include <memory>
#include <string>

#include "base/result.h"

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

}  // namespace fleet::net
