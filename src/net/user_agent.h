#pragma once

#include <string>

#include "io/log.h"

namespace fleet::net {

// "fleet-agent/1.2.3". Every request carries it, since firewalls refuse one that has no User-Agent.
inline std::string user_agent() { return log::program_name() + "/" FLEET_VERSION; }

}  // namespace fleet::net
