#pragma once

#include "service/store/history.h"
#include "service/store/redis_connection.h"

// The history's calls, in the words of redis.lua.
namespace fleet::store {

void add_arguments(Entry entry, RedisConnection::Command& commit);
void add_arguments(const Scan& scan, RedisConnection::Command& find);
Findings read_findings(const RedisReply& reply);

}  // namespace fleet::store
