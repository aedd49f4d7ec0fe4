#pragma once

#include <memory>

#include "base/field.h"

struct evp_pkey_st;

namespace fleet::players {

// A studio's P-256 key, for ES256.
struct PublicKey {
  std::string id;
  std::shared_ptr<evp_pkey_st> key;

  bool has_signed(std::string_view text, std::string_view signature) const;
};

PublicKey read_public_key(const Field& field);  // PEM text, {"kid", "pem"}, or a JWK.

}  // namespace fleet::players
