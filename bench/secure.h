#pragma once

#include <openssl/ssl.h>

#include "tools.h"

namespace fleet::bench {

using TlsSide = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;
using TlsSession = std::unique_ptr<SSL, void (*)(SSL*)>;

// A new one for 127.0.0.1 to 127.0.0.4, with P-256.
struct Certificate {
  Certificate();
  Words flags() const { return {"--tls-cert", cert, "--tls-key", key}; }

  std::string cert = scratch() / "cert.pem";
  std::string key = scratch() / "key.pem";
  TlsSide client{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  TlsSide server{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
};

TlsSession shake_hands(const TlsSide& context, int socket, int (*side)(SSL*));  // Null if it fails.

// A kept HTTPS connection to one of some instances.
class SecureHttp {
 public:
  SecureHttp(const Certificate& certificate, Words ports) : certificate_(certificate), ports_(std::move(ports)) {}

  // Until something answers, it dials the next and asks again, as a real caller would.
  Json insist(const std::string& request);

 private:
  Result<Json> ask(const std::string& request);

  const Certificate& certificate_;
  Words ports_;
  size_t dials_ = 0;
  io::Fd socket_;
  TlsSession session_{nullptr, SSL_free};
};

}  // namespace fleet::bench
