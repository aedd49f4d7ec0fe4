#pragma once

#include <string>
#include <string_view>

namespace fleet::service {

// Text in a form that is the same whatever its case, in any script, and however its accents were composed.
std::string fold_case(std::string_view text);

}  // namespace fleet::service
