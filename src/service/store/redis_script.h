#pragma once

#include "service/store/redis_connection.h"
#include "service/store/store.h"
#include "service/store/stored_history.h"

// Records and the history, in the words of redis.lua.
namespace fleet::store {

std::string redis_script();
RedisCommand script_call(const std::string& hash, const RedisCommand& arguments);  // The first names the function.
std::string channel_of(const RedisAddress& address);  // Where the script publishes every change.

struct Published {
  std::string_view sender;
  Store::Changes changes;
};

Published read_published(std::string_view message, Time now);
// Adds a page of `scan` to `records`. Answers the next page's cursor, which is "0" after the last.
std::string read_page(const RedisReply& page, Time now, Records& records);
void add_arguments(Store::Changes records, Time now, RedisCommand& restore);

void add_arguments(Entry entry, RedisCommand& commit);
void add_arguments(const Scan& scan, RedisCommand& find);
ScanResult read_scan_result(const RedisReply& reply);

StoredEntry read_entry(const RedisReply& row);  // Of `entries`. Its text stays in the reply.
void add_arguments(const StoredEntry& entry, RedisCommand& adopt);

}  // namespace fleet::store
