#include "net/tls.h"

#include <unistd.h>

#include <array>
#include <boost/asio/ssl/context.hpp>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"

namespace fleet::net {
namespace {

namespace ssl = boost::asio::ssl;

// A static OpenSSL knows only the build machine's layout. These are Debian's and Alpine's, Red Hat's, and SUSE's.
constexpr std::array kSystemBundles = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                       "/etc/ssl/ca-bundle.pem"};

TlsContext make_context(ssl::context::method method) {
  // The image's openssl.cnf is for the image's OpenSSL, and may name modules that a static program cannot load.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  auto context = std::make_shared<ssl::context>(method);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_mode(context->native_handle(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_read_ahead(context->native_handle(), 1);
  return context;
}

std::string system_bundle() {
  if (std::string named = io::environment("SSL_CERT_FILE"); !named.empty()) return named;
  for (const char* path : kSystemBundles) {
    if (eaccess(path, R_OK) == 0) return path;
  }
  return "";
}

}  // namespace

Result<TlsContext> client_tls(const std::string& ca_file) {
  const std::string bundle = ca_file.empty() ? system_bundle() : ca_file;
  if (bundle.empty()) return Error{"this system has no CA bundle: install ca-certificates, or set SSL_CERT_FILE"};
  if (eaccess(bundle.c_str(), R_OK) != 0) return io::system_error("cannot read the CA bundle ", bundle);
  const TlsContext context = make_context(ssl::context::tls_client);
  context->set_verify_mode(ssl::verify_peer);
  if (SSL_CTX_load_verify_file(context->native_handle(), bundle.c_str()) != 1) {
    return Error{cat(bundle, " holds no PEM certificate")};
  }
  return context;
}

Result<TlsContext> server_tls(const std::string& cert_file, const std::string& key_file) {
  const TlsContext context = make_context(ssl::context::tls_server);
  for (const std::string& file : {cert_file, key_file}) {
    if (eaccess(file.c_str(), R_OK) != 0) return io::system_error("cannot read ", file);
  }
  if (SSL_CTX_use_certificate_chain_file(context->native_handle(), cert_file.c_str()) != 1) {
    return Error{cat("cannot read a PEM certificate from ", cert_file)};
  }
  if (SSL_CTX_use_PrivateKey_file(context->native_handle(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context->native_handle()) != 1) {
    return Error{cat("cannot read the certificate's PEM key from ", key_file)};
  }
  return context;
}

}  // namespace fleet::net
