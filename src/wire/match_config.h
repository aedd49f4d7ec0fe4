#pragma once

#include "base/field.h"

namespace fleet::wire {

// Checks the `match` of Ankor's launch, which must have one, and gives it with its defaults filled in. Keys that the
// protocol does not name are kept.
Json read_match_config(const Field& launch);

// An object with each of `defaults` in place of a key that is absent or null.
Json with_defaults(const Field& object, const Json& defaults);

// Any of Unicode's, U+0080 to U+009F among them, but those in `allowed`.
bool has_control_character(std::string_view text, std::string_view allowed);

}  // namespace fleet::wire
