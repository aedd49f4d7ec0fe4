#pragma once

#include <optional>

#include "ctl/client.h"

namespace fleet::ctl {

// While `fleetctl dev` runs, a file of this user's tells the other commands where it is.
Result<> write_dev_file(const Target& target);
std::optional<Target> read_dev_file();
void remove_dev_file(const Target& target);  // Unless a later one has replaced it.

}  // namespace fleet::ctl
