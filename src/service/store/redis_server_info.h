#pragma once

#include <map>

#include "base/result.h"
#include "base/text.h"

namespace fleet::store {

// What Redis's INFO says of the server. Managed services forbid CONFIG, but all of them answer INFO.
struct RedisServerInfo {
  static RedisServerInfo parse(std::string_view text) {
    std::map<std::string_view, std::string_view> fields;
    for (const std::string_view line : split(text, '\n')) {
      const size_t colon = line.find(':');
      if (colon != std::string_view::npos) fields[line.substr(0, colon)] = trim(line.substr(colon + 1));
    }
    const auto number = [&](std::string_view name) { return parse_integer(fields[name]).value_or(0); };
    return {.run_id = cat("run_id:", fields["run_id"]),
            .uptime = Seconds(number("uptime_in_seconds")),
            .eviction_policy = std::string(fields["maxmemory_policy"]),
            .evicted_keys = number("evicted_keys"),
            .used_memory = static_cast<size_t>(number("used_memory") - number("mem_not_counted_for_evict")),
            .max_memory = static_cast<size_t>(number("maxmemory")),
            .is_durable = number("aof_enabled") > 0 || number("connected_slaves") > 0 || fields["role"] == "slave"};
  }

  bool is_nearly_full() const { return max_memory > 0 && used_memory >= max_memory - (max_memory / 20); }
  // The history leaves most of Redis's memory to the records, without which nothing can be allocated.
  size_t history_bytes(size_t wanted) const { return max_memory > 0 ? std::min(wanted, max_memory / 4) : wanted; }

  Result<> check_eviction() const {
    if (eviction_policy.empty() || eviction_policy == "noeviction") return {};
    return Error{cat("its maxmemory-policy is ", eviction_policy,
                     ", with which it drops keys silently: set maxmemory-policy to noeviction"),
                 "usage"};
  }

  std::string run_id;
  Seconds uptime{};
  std::string eviction_policy;
  int64_t evicted_keys = 0;
  size_t used_memory = 0;
  size_t max_memory = 0;    // 0 for no limit.
  bool is_durable = false;  // It has an append-only file or a replica.
};

// Why no new store is made on a Redis that is not durable.
inline Error redis_may_lose_data() {
  return {
      "it has neither an append-only file nor a replica, so a restart would lose the history and undelivered "
      "webhooks: set appendonly to yes, add a replica, or give --redis-may-lose-data",
      "usage"};
}

}  // namespace fleet::store
