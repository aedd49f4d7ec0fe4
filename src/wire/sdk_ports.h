#pragma once

#include "base/field.h"

namespace fleet::wire {

// Servers that share a machine's network each get free ports for the SDK, so an agent's config for them may name none.
void refuse_sdk_ports(const Field& config);

}  // namespace fleet::wire
