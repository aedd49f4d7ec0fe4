#pragma once

#include "service/store/redis_connection.h"
#include "service/store/stored_history.h"

// The history's calls, in the words of redis.lua.
namespace fleet::store {

void add_arguments(Entry entry, RedisConnection::Command& commit);
void add_arguments(const Scan& scan, RedisConnection::Command& find);
ScanResult read_scan_result(const RedisReply& reply);

StoredEntry read_entry(const RedisReply& row);  // Of `entries`. Its text stays in the reply.
void add_arguments(const StoredEntry& entry, RedisConnection::Command& adopt);

}  // namespace fleet::store
