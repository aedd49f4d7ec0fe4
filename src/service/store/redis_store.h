#pragma once

#include "service/store/redis_connection.h"
#include "service/store/store.h"

namespace fleet::store {

inline constexpr int64_t kUsualRedisHistoryMb = 256;

// A store that any number of instances share. It keeps reconnecting, and is unavailable meanwhile. See SharedStore.
// If the first Redis that it reaches is set up to lose data, it calls `unfit` and never becomes available.
std::unique_ptr<Store> make_redis(io::Loop& loop, std::string instance, RedisAddress address,
                                  std::function<void(const Error&)> unfit);

}  // namespace fleet::store
