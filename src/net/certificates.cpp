#include "net/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "io/fd.h"
#include "net/sha256.h"

namespace fleet::net {

namespace {

std::string fingerprint_of(const X509* certificate) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  X509_digest(certificate, EVP_sha256(), digest.data(), nullptr);
  return hex_of({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace

CertificateChain certificates_of_peer(const SSL& connection) {
  X509* own = SSL_get1_peer_certificate(&connection);
  if (own == nullptr) return {};
  CertificateChain chain{{own, X509_free}};
  const STACK_OF(X509)* others = SSL_get_peer_cert_chain(&connection);
  for (int i = 0; i < sk_X509_num(others); ++i) {
    X509_up_ref(chain.emplace_back(sk_X509_value(others, i), X509_free).get());
  }
  return chain;
}

Result<std::vector<std::string>> Authorities::add_file(const std::string& path) {
  const auto text = io::read_file(path);
  if (!text) return text.error();
  if (!store_) store_.reset(X509_STORE_new(), X509_STORE_free);
  const std::unique_ptr<BIO, int (*)(BIO*)> pem(BIO_new_mem_buf(text->data(), static_cast<int>(text->size())),
                                                BIO_free);
  std::vector<std::string> added;
  std::string no_passphrase;  // Or OpenSSL might ask the terminal for one.
  ERR_clear_error();
  while (const std::unique_ptr<X509, void (*)(X509*)> one{
      PEM_read_bio_X509(pem.get(), nullptr, nullptr, no_passphrase.data()), X509_free}) {
    X509_STORE_add_cert(store_.get(), one.get());
    listed_.insert(added.emplace_back(fingerprint_of(one.get())));
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Error{cat(path, " holds a damaged certificate, at place ", added.size() + 1)};
  }
  if (added.empty()) {
    return Error{path + " holds no PEM certificate: `openssl x509` converts DER, and `openssl pkcs12` a PFX"};
  }
  return added;
}

Result<std::string> Authorities::find_voucher(const CertificateChain& chain) const {
  const Error unknown{"no app lists that client certificate, or an authority that has signed it"};
  if (chain.empty() || empty()) return unknown;
  const auto free_list = [](STACK_OF(X509) * list) { sk_X509_free(list); };
  const std::unique_ptr<STACK_OF(X509), decltype(free_list)> sent(sk_X509_new_null(), free_list);
  for (const auto& one : chain) sk_X509_push(sent.get(), one.get());
  const std::unique_ptr<X509_STORE_CTX, void (*)(X509_STORE_CTX*)> check(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  if (X509_STORE_CTX_init(check.get(), store_.get(), chain.front().get(), sent.get()) != 1) return unknown;
  X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT);
  X509_STORE_CTX_set_flags(check.get(), X509_V_FLAG_PARTIAL_CHAIN);  // What is listed need not be a root.
  if (X509_verify_cert(check.get()) != 1) {
    return Error{
        cat("the client certificate is refused: ", X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())),
            ". An app's clientCertificates must list it, or an authority that has signed it.")};
  }
  const STACK_OF(X509)* verified = X509_STORE_CTX_get0_chain(check.get());
  for (int i = 0; i < sk_X509_num(verified); ++i) {
    if (std::string one = fingerprint_of(sk_X509_value(verified, i)); listed_.contains(one)) return one;
  }
  return unknown;
}

}  // namespace fleet::net
