#pragma once

#include "service/store/redis_connection.h"

// A backup is a SQLite store in one file, whichever kind of store it was taken from.
namespace fleet::store {

using Location = std::variant<std::string, RedisAddress>;  // The first is the path of a SQLite store.

// In what either of these writes, the records of `told_kind` have `"is_copy": true`.

// Writes the store as it is at one moment, while it may be in use. The file must not exist, and appears whole or not at
// all.
Result<> back_up(const Location& store, const std::string& file, std::string_view told_kind);

// Fills a store that is missing or empty, and that no instance is using.
Result<> restore(const std::string& file, const Location& store, std::string_view told_kind);

}  // namespace fleet::store
