#include "service/store/redis_server_info.h"

#include <map>

#include "base/text.h"

namespace fleet::store {

RedisServerInfo RedisServerInfo::parse(std::string_view text) {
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

Result<> RedisServerInfo::check_eviction() const {
  if (eviction_policy.empty() || eviction_policy == "noeviction") return {};
  return Error{cat("its maxmemory-policy is ", eviction_policy,
                   ", with which it drops keys silently: set maxmemory-policy to noeviction"),
               "usage"};
}

Error redis_may_lose_data() {
  return {
      "it has neither an append-only file nor a replica, so a restart would lose the history and undelivered "
      "webhooks: set appendonly to yes, add a replica, or give --redis-may-lose-data",
      "usage"};
}

}  // namespace fleet::store
