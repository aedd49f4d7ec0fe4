#include "service/store/redis_script.h"

#include "base/text.h"

namespace fleet::embedded {
extern const std::map<std::string_view, std::string_view> kScripts;
}

namespace fleet::store {

namespace {

int64_t integer_in(std::string_view text) { return parse_integer(text).value_or(0); }

// The script publishes fields as "SIZE:BYTES", one after another.
std::string_view take_field(std::string_view& rest) {
  const size_t colon = std::min(rest.find(':'), rest.size() - 1);
  const std::string_view field = rest.substr(colon + 1, static_cast<size_t>(integer_in(rest.substr(0, colon))));
  rest.remove_prefix(colon + 1 + field.size());
  return field;
}

}  // namespace

std::string redis_script() { return std::string(embedded::kScripts.at("redis.lua")); }

// Redis shares channels between its databases.
std::string channel_of(const RedisAddress& address) { return cat("fleet:", address.database); }

Published read_published(std::string_view message, Time now) {
  Published published{.sender = take_field(message)};
  while (!message.empty()) {
    std::string key(take_field(message));
    const int64_t revision = integer_in(take_field(message));
    std::string value(take_field(message));
    const Millis ttl(integer_in(take_field(message)));
    published.changes.emplace_back(std::move(key), Record{std::move(value), revision, ttl > 0ms ? now + ttl : kNever});
  }
  return published;
}

std::string read_page(const RedisReply& page, Time now, Records& records) {
  for (const RedisReply& row : page.items) {
    if (row.items.size() != 3) continue;
    const std::string_view stored = row.items[1].text;
    const size_t space = stored.find(' ');
    const int64_t ttl = row.items[2].number();
    records.put(Row::make(row.items[0].text, stored.substr(space + 1), integer_in(stored.substr(0, space)),
                          ttl < 0 ? kNever : now + Millis(ttl)));
  }
  return page.items.empty() ? "0" : page.items[0].text;
}

void add_arguments(Store::Changes records, Time now, RedisConnection::Command& restore) {
  for (auto& [key, record] : records) {
    const Millis ttl = record.expires_at == kNever ? 0ms : std::max(record.expires_at - now, 1ms);
    restore.insert(restore.end(), {std::move(key), cat(record.revision), std::move(record.value), cat(ttl.count())});
  }
}

}  // namespace fleet::store
