#pragma once

#include "service/store/redis_connection.h"
#include "service/store/store.h"

// Records, in the words of redis.lua.
namespace fleet::store {

std::string redis_script();
std::string channel_of(const RedisAddress& address);  // Where the script publishes every change.

struct Published {
  std::string_view sender;
  Store::Changes changes;
};

Published read_published(std::string_view message, Time now);
// Adds a page of `scan` to `records`. Answers the next page's cursor, which is "0" after the last.
std::string read_page(const RedisReply& page, Time now, Records& records);
void add_arguments(Store::Changes records, Time now, RedisConnection::Command& restore);

}  // namespace fleet::store
