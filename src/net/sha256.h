#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace fleet::net {

std::string sha256_hex(std::string_view bytes);
Result<std::string> sha256_of_file(const std::string& path);

}  // namespace fleet::net
