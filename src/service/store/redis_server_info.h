#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace fleet::store {

// What Redis's INFO says of the server. Managed services forbid CONFIG, but all of them answer INFO.
struct RedisServerInfo {
  static RedisServerInfo parse(std::string_view text);

  bool is_nearly_full() const { return max_memory > 0 && used_memory >= max_memory - (max_memory / 20); }
  // The history leaves most of Redis's memory to the records, without which nothing can be allocated.
  size_t history_bytes(size_t wanted) const { return max_memory > 0 ? std::min(wanted, max_memory / 4) : wanted; }
  Result<> check_eviction() const;

  std::string run_id;
  Seconds uptime{};
  std::string eviction_policy;
  int64_t evicted_keys = 0;
  size_t used_memory = 0;
  size_t max_memory = 0;    // 0 for no limit.
  bool is_durable = false;  // It has an append-only file or a replica.
};

// Why no new store is made on a Redis that is not durable.
Error redis_may_lose_data();

}  // namespace fleet::store
