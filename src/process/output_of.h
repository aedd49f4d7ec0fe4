#pragma once

#include <functional>

#include "base/time.h"
#include "process/spawn.h"

namespace fleet::process {

// Runs a tool to its end, and blocks. It gives the standard output, or else the last line of the standard error with
// the code `failed`. The tool is killed after `timeout`, if it prints without end, or once `goes_on`, which is asked
// often, says no.
Result<std::string> output_of(const std::vector<std::string>& arguments, Millis timeout,
                              const std::function<bool()>& goes_on = nullptr, std::optional<int64_t> uid = {},
                              std::string_view input = {});

}  // namespace fleet::process
