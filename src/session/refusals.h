#pragma once

#include "base/result.h"
#include "base/text.h"

namespace fleet::session {

// A call that is well formed, but that Agones's rules do not allow now. Games match on how its messages begin.
Error refused(const auto&... parts) { return {cat(parts...), "refused"}; }

}  // namespace fleet::session
