#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace fleet::net {

std::string hex_of(std::string_view bytes);
std::string base64_of(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);  // Of either alphabet, with or without padding.

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
inline std::string sha256_hex(std::string_view bytes) { return hex_of(sha256(bytes)); }
Result<std::string> sha256_of_file(const std::string& path);

}  // namespace fleet::net
