#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace fleet::ctl {

using Row = std::vector<std::string>;

// Whatever the cells hold, they show as text.
std::string table(const std::vector<Row>& rows);

std::string text_of(const Json& value);  // "-" for null.
void print(std::string_view text);

}  // namespace fleet::ctl
