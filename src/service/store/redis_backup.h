#pragma once

#include "service/store/redis_connection.h"
#include "service/store/sqlite_file.h"

namespace fleet::store {

// Into a file that is new. It writes nothing to Redis.
Result<> copy_from_redis(const RedisAddress& address, const SqliteFile& file);

// Until it has finished, instances do not use that Redis, and another call begins again.
Result<> copy_to_redis(const SqliteFile& file, const RedisAddress& address, std::string_view told_kind);

inline Error not_empty() {
  return {"it is not empty, and a restore replaces nothing: name a store that is new", "usage"};
}

}  // namespace fleet::store
