#include "net/sha256.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::net {

namespace {

unsigned char* bytes_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
const unsigned char* bytes_in(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

// Looked up once, since that takes longer than a short hash.
const EVP_MD* sha256_method() {
  static const EVP_MD* const method = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return method;
}

}  // namespace

std::string hex_of(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) hex += {kDigits[byte >> 4], kDigits[byte & 15]};
  return hex;
}

std::string base64_of(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(bytes_in(text), bytes_in(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string padded(text.substr(0, text.find_last_not_of('=') + 1));
  if (!is_word(padded, "+/-_", 0, INT32_MAX / 2) || padded.size() % 4 == 1) return std::nullopt;
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  const size_t size = padded.size() * 3 / 4;
  padded.resize((padded.size() + 3) / 4 * 4, '=');
  std::string bytes(padded.size(), '\0');
  EVP_DecodeBlock(bytes_in(bytes), bytes_in(padded), static_cast<int>(padded.size()));
  bytes.resize(size);
  return bytes;
}

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_Digest(bytes.data(), bytes.size(), bytes_in(digest), nullptr, sha256_method(), nullptr);
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(sha256_method(), key.data(), static_cast<int>(key.size()), bytes_in(bytes), bytes.size(), bytes_in(digest),
       nullptr);
  return digest;
}

Result<std::string> sha256_of_file(const std::string& path) {
  const io::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return io::system_error("cannot read ", path);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr);
  std::string piece(64 << 10, '\0');
  for (ssize_t count = 0; (count = read(file.get(), piece.data(), piece.size())) != 0;) {
    if (count < 0) return io::system_error("cannot read ", path);
    EVP_DigestUpdate(hash.get(), piece.data(), count);
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal_ex(hash.get(), bytes_in(digest), nullptr);
  return hex_of(digest);
}

}  // namespace fleet::net
