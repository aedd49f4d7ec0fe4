#include "service/players/public_key.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/text.h"
#include "net/sha256.h"

namespace fleet::players {

namespace {

constexpr size_t kNumberBytes = 32;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

EVP_PKEY* from_pem(const std::string& pem) {
  const std::unique_ptr<BIO, int (*)(BIO*)> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  return pem.find("BEGIN PUBLIC KEY") == std::string::npos
             ? nullptr
             : PEM_read_bio_PUBKEY(text.get(), nullptr, nullptr, const_cast<char*>(""));
}

EVP_PKEY* from_jwk(const Json& jwk) {
  // The DER of a P-256 SubjectPublicKeyInfo, up to its point's two numbers.
  const std::string der =
      cat(net::from_base64("MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE").value_or(""),
          net::from_base64(jwk["x"].text()).value_or(""), net::from_base64(jwk["y"].text()).value_or(""));
  const unsigned char* bytes = bytes_of(der);
  return jwk["crv"] == "P-256" ? d2i_PUBKEY(nullptr, &bytes, std::ssize(der)) : nullptr;
}

bool is_p256(EVP_PKEY* key) {
  std::array<char, 32> curve{};
  return key != nullptr && EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr) == 1 &&
         std::string_view(curve.data()) == "prime256v1";
}

}  // namespace

PublicKey read_public_key(const Field& field) {
  const Json& given = field.json();
  const std::string& pem = given.as<std::string>() != nullptr ? given.text() : given["pem"].text();
  if (pem.find("PRIVATE") != std::string::npos || !given["d"].is_null()) {
    field.fail("is a private key; give its public half");
  }
  PublicKey read{given["kid"].text(), {pem.empty() ? from_jwk(given) : from_pem(pem), EVP_PKEY_free}};
  if (!is_p256(read.key.get())) field.fail("must be a P-256 public key, as PEM text or a JWK");
  ERR_clear_error();
  return read;
}

// A JWT has the signature's two numbers side by side, and OpenSSL wants them in DER.
bool PublicKey::has_signed(std::string_view text, std::string_view signature) const {
  if (signature.size() != 2 * kNumberBytes) return false;
  const std::unique_ptr<ECDSA_SIG, void (*)(ECDSA_SIG*)> numbers(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(numbers.get(), BN_bin2bn(bytes_of(signature), kNumberBytes, nullptr),
                 BN_bin2bn(bytes_of(signature) + kNumberBytes, kNumberBytes, nullptr));
  std::array<unsigned char, 80> der{};
  unsigned char* end = der.data();
  const int size = i2d_ECDSA_SIG(numbers.get(), &end);

  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> check(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool is_good = size > 0 && EVP_DigestVerifyInit(check.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
                       EVP_DigestVerify(check.get(), der.data(), size, bytes_of(text), text.size()) == 1;
  ERR_clear_error();  // Or the next TLS call on this thread would take it for its own.
  return is_good;
}

}  // namespace fleet::players
