#pragma once

#include <string>
#include <string_view>

namespace fleet::net {

std::string sha256_hex(std::string_view bytes);

}  // namespace fleet::net
