#pragma once

#include "io/loop.h"
#include "service/store/store.h"

namespace fleet::store {

// A store in one file, for one instance at a time. What it has committed outlives a kill of the process; a power cut
// may cost the last moments, never the file. Its records are read from open() on, and if they cannot be, it calls
// `unreadable` and never becomes available.
Result<std::unique_ptr<Store>> open_sqlite(io::Loop& loop, std::string instance, const std::string& path,
                                           std::function<void(const Error&)> unreadable);

}  // namespace fleet::store
