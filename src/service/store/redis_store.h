#pragma once

#include <memory>

#include "base/url.h"
#include "io/loop.h"
#include "net/tls.h"
#include "service/store/store.h"

namespace fleet::store {

struct RedisAddress {
  HostPort server;
  int64_t database = 0;
  std::string user;
  std::string password;
  net::TlsContext tls;
};

// A store that any number of instances share. It keeps reconnecting, and is unavailable meanwhile. See SharedStore.
std::unique_ptr<Store> make_redis(io::Loop& loop, std::string instance, RedisAddress address);

}  // namespace fleet::store
