#include "service/store/redis_backup.h"

#include <algorithm>

#include "base/json.h"
#include "io/log.h"
#include "service/store/redis_client.h"
#include "service/store/redis_script.h"
#include "service/store/redis_server_info.h"
#include "service/store/redis_store.h"
#include "service/store/shared_store.h"
#include "service/store/sqlite_history.h"

namespace fleet::store {

namespace {

// These four are redis.lua's.
constexpr auto kStateKey = "fleet:store";
constexpr auto kHistoryKey = "fleet:h:state";
constexpr std::string_view kFloorPrefix = "floor:";
constexpr auto kRestoringEpoch = "restoring";

std::map<std::string, std::string> hash_at(RedisClient& redis, const std::string& key) {
  const std::vector<RedisReply> items = redis.call({"HGETALL", key}).items;
  std::map<std::string, std::string> fields;
  for (size_t index = 0; index + 1 < items.size(); index += 2) fields[items[index].text] = items[index + 1].text;
  return fields;
}

// Unlike a plain HSET, this works at Redis's maxmemory.
void set_fields(RedisClient& redis, const std::string& epoch, const std::string& key, const RedisCommand& fields) {
  RedisCommand command = redis.script({"set", epoch, key});
  command.insert(command.end(), fields.begin(), fields.end());
  redis.call(command);
}

// Answers the epoch.
Result<std::string> check_source(RedisClient& redis) {
  const RedisServerInfo info = RedisServerInfo::parse(redis.call({"INFO"}).text);
  auto state = hash_at(redis, kStateKey);
  const RedisReply clock = redis.call({"TIME"});
  if (!redis.outcome()) return redis.outcome().error();
  if (state.empty() || state["epoch"] == kRestoringEpoch) return Error{"it holds no store", "usage"};
  if (parse_integer(state["format"]).value_or(0) > kFormat) {
    return Error{"it was written by a later version of fleet-discovery", "usage"};
  }
  const auto age_of = [&](const char* field) {
    const Millis now = Seconds(clock.items.at(0).number()) + Millis(clock.items.at(1).number() / 1000);
    return now - Millis(parse_integer(state[field]).value_or(0) / 1000);
  };
  // Until an instance has greeted a Redis that has restarted, its epoch is the old one.
  const bool awaits_instances = state["run_id"] != info.run_id && info.uptime < SharedStore::kGrace;
  if (awaits_instances || age_of("epoch") < SharedStore::kGrace || age_of("restored") < SharedStore::kQuiet) {
    return Error{"it has just started, and instances may still be putting back what they hold: try again"};
  }
  return state["epoch"];
}

// A SQLite store needs a revision of its own for each record, so they are numbered afresh, in the same order.
bool write_records(const Records& records, const SqliteFile& file) {
  // Instances' leases are among these, and would make a store that is restored at once wait for their agents.
  constexpr Millis kTooBriefToKeep = 5s;
  std::vector<Row::Held> rows = records.all();
  std::erase_if(rows, [soon = io::now() + kTooBriefToKeep](const Row::Held& row) { return row->expires_at() < soon; });
  std::ranges::sort(rows, {}, [](const Row::Held& row) { return row->revision(); });
  const Statement insert = file.record_inserter();
  int64_t revision = 0;
  return std::ranges::all_of(rows, [&](const Row::Held& row) {
    return insert.with(++revision, row->key(), row->value(), SqliteFile::column_for(row->expires_at())).run();
  });
}

HistoryBounds bounds_in(RedisClient& redis, Seq head) {
  HistoryBounds bounds{.head = head};
  for (const auto& [name, value] : hash_at(redis, kHistoryKey)) {
    if (name == "born") bounds.born = parse_integer(value).value_or(0);
    if (name.starts_with(kFloorPrefix)) {
      bounds.floors[name.substr(kFloorPrefix.size())] = std::min(parse_integer(value).value_or(0), head);
    }
  }
  return bounds;
}

bool write_history(RedisClient& redis, const std::string& epoch, Seq head, const SqliteFile& file) {
  SqliteHistory history(file.handle());
  history.open(Time());
  if (!history.is_open() || !file.execute("BEGIN")) return false;
  for (Seq last = 0;;) {
    const RedisReply page = redis.call(redis.script({"entries", epoch, cat(last + 1), cat(head)}));
    if (page.items.empty()) break;
    for (const RedisReply& row : page.items) {
      StoredEntry entry = read_entry(row);
      last = entry.seq;
      if (!history.insert(std::move(entry))) return false;
    }
    if (!history.before_commit()) return false;
  }
  // The floors are read last, so that they cover whatever was trimmed before we came to it.
  return history.set_bounds(bounds_in(redis, head)) && history.before_commit() && file.execute("COMMIT");
}

Result<> check_target(RedisClient& redis, const RedisAddress& address, const RedisServerInfo& info) {
  const RedisReply listeners = redis.call({"PUBSUB", "NUMSUB", channel_of(address)});
  auto state = hash_at(redis, kStateKey);
  if (!redis.outcome()) return redis.outcome();
  if (listeners.items.at(1).number() > 1) return Error{"an instance of Discovery is using it: stop them all first"};
  if (const Result<> safe = info.check_eviction(); !safe) return safe;
  if (!info.is_durable && !address.may_lose_data) return redis_may_lose_data();
  if (state["epoch"] == kRestoringEpoch) return {};
  if (parse_integer(state["format"]).value_or(0) > kFormat) return not_empty();

  if (redis.call({"ZCARD", "fleet:h:marks"}).number() > 0) return not_empty();
  std::string cursor = "0";
  do {
    Records page;
    cursor = read_page(redis.call(redis.script({"scan", state["epoch"], cursor})), io::now(), page);
    if (std::ranges::any_of(page.all(), [](const Row::Held& row) { return !row->value().empty(); })) return not_empty();
  } while (cursor != "0");
  return redis.outcome();
}

// What an empty store or an unfinished restore has left.
void clear_target(RedisClient& redis) {
  const std::string epoch = hash_at(redis, kStateKey)["epoch"];
  set_fields(redis, epoch, kStateKey, {"epoch", kRestoringEpoch, "run_id", "", "since", "0", "through", "0"});
  std::string cursor = "0";
  do {
    const RedisReply page = redis.call({"SCAN", cursor, "MATCH", "fleet:[rh]:*", "COUNT", "1000"});
    if (page.items.size() != 2) return;
    RedisCommand removal{"UNLINK"};
    for (const RedisReply& key : page.items[1].items) removal.push_back(key.text);
    if (removal.size() > 1) redis.call(removal);
    cursor = page.items[0].text;
  } while (cursor != "0");
}

std::string told_of_copy(const std::string& value) {
  auto json = Json::parse(value);
  return json ? json->merge({{"is_copy", true}}).dump() : value;
}

// Answers the last revision, or nothing if the file cannot be read.
std::optional<int64_t> send_records(const SqliteFile& file, RedisClient& redis, const std::string& channel,
                                    std::string_view told_kind) {
  const std::string told_prefix = cat(told_kind, "/");
  for (int64_t last = 0;;) {
    const int64_t before = last;
    Store::Changes batch;
    size_t bytes = 0;
    const auto take = [&](const Statement& row) {
      last = row.number(0);
      Record record{std::string(row.text(2)), last, SqliteFile::expiry_in(row)};
      if (row.text(1).starts_with(told_prefix)) record.value = told_of_copy(record.value);
      bytes += record.value.size();
      if (record.expires_at > io::now()) batch.emplace_back(row.text(1), std::move(record));
      return bytes < SharedStore::kBatchBytes;
    };
    if (!file.records_after(last, SharedStore::kBatchRecords).each(take)) return std::nullopt;
    if (last == before || !redis.outcome()) return last;
    RedisCommand command = redis.script({"restore", kRestoringEpoch, channel});
    add_arguments(std::move(batch), io::now(), command);
    redis.call(command);
  }
}

bool send_history(const SqliteFile& file, RedisClient& redis, size_t most_bytes) {
  constexpr size_t kArgumentsInABatch = 800;
  const std::optional<HistoryBounds> bounds = SqliteHistory::bounds_in(file.handle());
  if (!bounds) return true;  // The first stores had no history.
  set_fields(redis, kRestoringEpoch, kHistoryKey, {"born", cat(bounds->born), "head", cat(bounds->head), "bytes", "0"});
  for (const auto& [app, floor] : bounds->floors) {
    set_fields(redis, kRestoringEpoch, kHistoryKey, {cat(kFloorPrefix, app), cat(floor)});
  }

  const RedisCommand opening = redis.script({"adopt", kRestoringEpoch});
  const RedisCommand trimming = redis.script({"trim", kRestoringEpoch, cat(kLastSeq), cat(most_bytes)});
  RedisCommand batch = opening;
  const auto flush = [&] {
    redis.call(std::exchange(batch, opening));
    while (redis.call(trimming).number() == 1) continue;
  };
  const bool was_read = SqliteHistory::each_entry(file.handle(), [&](const StoredEntry& entry) {
    add_arguments(entry, batch);
    if (batch.size() >= kArgumentsInABatch) flush();
    return static_cast<bool>(redis.outcome());
  });
  flush();
  if (redis.outcome() && bounds_in(redis, bounds->head).floors != bounds->floors) {
    log::warn("the oldest of the history is left out, since it may take only a quarter of Redis's maxmemory");
  }
  const int64_t megabytes = (parse_integer(hash_at(redis, kHistoryKey)["bytes"]).value_or(0) >> 20) + 1;
  if (megabytes > kUsualRedisHistoryMb) {
    log::warn("to keep the whole history, start the instances with --history-mb ", megabytes, " or more");
  }
  return was_read;
}

}  // namespace

// A scan is no snapshot, but with all that changed meanwhile laid over it, it is one.
Result<> copy_from_redis(const RedisAddress& address, const SqliteFile& file) {
  Records changed;
  RedisClient redis(address, [&](std::string_view message) {
    for (const auto& [key, record] : read_published(message, io::now()).changes) {
      changed.put(Row::make(key, record.value, record.revision, record.expires_at));
    }
  });
  const auto epoch = check_source(redis);
  if (!epoch) return epoch.error();
  Records records;
  std::string cursor = "0";
  do {
    cursor = read_page(redis.call(redis.script({"scan", *epoch, cursor})), io::now(), records);
  } while (cursor != "0");
  const Seq head = redis.stop_hearing(*epoch);
  for (const Row::Held& row : changed.all()) records.put(changed.take(row->key()));

  // The history comes first, since its oldest entries may be leaving Redis.
  const bool is_written = write_history(redis, *epoch, head, file) && file.execute("BEGIN") &&
                          write_records(records, file) && file.execute("COMMIT");
  return is_written ? redis.outcome() : file.problem();
}

Result<> copy_to_redis(const SqliteFile& file, const RedisAddress& address, std::string_view told_kind) {
  RedisClient redis(address, [](std::string_view) {});
  const RedisServerInfo info = RedisServerInfo::parse(redis.call({"INFO"}).text);
  if (const Result<> usable = check_target(redis, address, info); !usable) return usable;
  const auto record_bytes = static_cast<size_t>(file.number("SELECT total(length(key) + length(value)) FROM records"));
  if (info.max_memory > 0 && record_bytes > info.max_memory / 2) {
    return Error{cat("the backup's records take ", record_bytes, " bytes, which is over half of its maxmemory"),
                 "usage"};
  }
  clear_target(redis);
  if (!file.execute("BEGIN")) return file.problem();
  const std::optional<int64_t> revision = send_records(file, redis, channel_of(address), told_kind);
  if (!revision || !send_history(file, redis, info.history_bytes(INT64_MAX))) return file.problem();
  // With no run_id, the first instance begins an epoch of its own.
  set_fields(redis, kRestoringEpoch, kStateKey,
             {"format", cat(kFormat), "revision", cat(*revision), "restored", "0", "epoch", "1"});
  return redis.outcome();
}

}  // namespace fleet::store
