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
  // OpenSSL would ask the terminal, and everything would wait for the answer.
  bool is_encrypted = false;
  SSL_CTX_set_default_passwd_cb_userdata(context->native_handle(), &is_encrypted);
  SSL_CTX_set_default_passwd_cb(context->native_handle(), [](char*, int, int, void* asked) {
    *static_cast<bool*>(asked) = true;
    return -1;
  });
  const bool has_certificate = SSL_CTX_use_certificate_chain_file(context->native_handle(), cert_file.c_str()) == 1;
  const bool has_key = has_certificate &&
                       SSL_CTX_use_PrivateKey_file(context->native_handle(), key_file.c_str(), SSL_FILETYPE_PEM) == 1 &&
                       SSL_CTX_check_private_key(context->native_handle()) == 1;
  SSL_CTX_set_default_passwd_cb_userdata(context->native_handle(), nullptr);  // Asio would take it for its own.
  if (!has_certificate) return Error{cat("cannot read a PEM certificate from ", cert_file)};
  if (!has_key) {
    return Error{cat("cannot read the certificate's PEM key from ", key_file,
                     is_encrypted ? ": it has a passphrase, which `openssl pkey` can take off"
                                  : ": it holds none, or that of another certificate")};
  }
  return context;
}

Result<TlsContext> self_signed_tls() {
  constexpr long kLifetimeSeconds = 10L * 365 * 24 * 3600;
  const TlsContext context = make_context(ssl::context::tls_server);
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                                           EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> made(X509_new(), X509_free);
  X509_NAME* name = X509_get_subject_name(made.get());
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const uint8_t*>("127.0.0.1"), -1, -1, 0);
  X509_set_issuer_name(made.get(), name);
  X509_gmtime_adj(X509_getm_notBefore(made.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), kLifetimeSeconds);
  if (!key || X509_set_pubkey(made.get(), key.get()) != 1 || X509_sign(made.get(), key.get(), EVP_sha256()) == 0 ||
      SSL_CTX_use_cert_and_key(context->native_handle(), made.get(), key.get(), nullptr, 1) != 1) {
    return Error{"cannot make a TLS certificate"};
  }
  return context;
}

void ask_for_certificates(const TlsContext& tls) {
  SSL_CTX* context = tls->native_handle();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  // A session that is resumed has forgotten its client's intermediate certificates.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
}

void speak_http2(const TlsContext& tls) {
  const auto choose = [](SSL*, const uint8_t** chosen, uint8_t* size, const uint8_t* offers, unsigned offers_size,
                         void*) {
    static constexpr std::array<uint8_t, 3> kOurs = {2, 'h', '2'};
    const int outcome =
        SSL_select_next_proto(const_cast<uint8_t**>(chosen), size, kOurs.data(), kOurs.size(), offers, offers_size);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
  };
  SSL_CTX_set_alpn_select_cb(tls->native_handle(), choose, nullptr);
}

}  // namespace fleet::net
