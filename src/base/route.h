#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleet {

// If the path of `target` fits `pattern`, the percent-decoded segments that stand at its {placeholders}.
// A placeholder may have a literal ending, as in "/lists/{name}:addValue".
std::optional<std::vector<std::string>> match_route(std::string_view pattern, std::string_view target);

using Query = std::vector<std::pair<std::string, std::string>>;

Query parse_query(std::string_view target);

}  // namespace fleet
