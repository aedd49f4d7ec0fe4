#pragma once

#include "net/tls.h"

namespace fleet::net {

// A server's end of TLS as bytes in and bytes out, for code that has its own socket.
class TlsFilter {
 public:
  explicit TlsFilter(const TlsContext& tls);

  Result<std::string> decrypt(std::string_view received);  // After an error, close.
  bool is_open() const;  // The handshake is over, so there may be something to encrypt.
  void encrypt(std::string_view plain, std::string& to_send);  // It adds what the handshake has to say, too.
  CertificateChain peer_certificates() const { return certificates_of_peer(*connection_); }

 private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> connection_;
};

}  // namespace fleet::net
