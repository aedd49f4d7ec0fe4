#include "service/store/redis_script.h"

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

std::string word_for(std::string_view app, std::string_view tag) {
  return tag.empty() ? "" : cat(number_of_tag(app, tag));
}

// Marks are "TAG NUMBER" with commas between, and the number has 16 digits so that they sort.
std::string words_for(const std::vector<TagLink>& links) {
  std::string words;
  for (const TagLink& link : links) {
    const std::string seq = cat(link.seq);
    words += cat(words.empty() ? "" : ",", link.tag, " ", std::string(16 - std::min<size_t>(seq.size(), 16), '0'), seq);
  }
  return words;
}

std::vector<TagLink> links_in_words(std::string_view words) {
  std::vector<TagLink> links;
  for (const std::string_view word : split(words, ',')) {
    const size_t space = word.find(' ');
    if (space == std::string_view::npos) continue;
    links.push_back({integer_in(word.substr(0, space)), integer_in(word.substr(space + 1))});
  }
  return links;
}

}  // namespace

std::string redis_script() { return std::string(embedded::kScripts.at("redis.lua")); }

RedisCommand script_call(const std::string& hash, const RedisCommand& arguments) {
  RedisCommand command{"EVALSHA", hash, "0"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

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

void add_arguments(Store::Changes records, Time now, RedisCommand& restore) {
  for (auto& [key, record] : records) {
    const Millis ttl = record.expires_at == kNever ? 0ms : std::max(record.expires_at - now, 1ms);
    restore.insert(restore.end(), {std::move(key), cat(record.revision), std::move(record.value), cat(ttl.count())});
  }
}

void add_arguments(Entry entry, RedisCommand& commit) {
  const std::string& app = entry.app;
  std::string tags;
  for (const std::string& tag : entry.tags) tags += word_for(app, tag) + " ";
  commit.insert(commit.end(), {app, std::move(entry.text), word_for(app, entry.is_event ? kEventTag : ""),
                               word_for(app, entry.subject), entry.part, entry.unless, word_for(app, entry.untag), tags,
                               cat(kMaxParts)});
}

void add_arguments(const Scan& scan, RedisCommand& find) {
  find.insert(find.end(), {scan.app, word_for(scan.app, scan.tag), cat(scan.after), cat(scan.before), cat(scan.limit),
                           cat(scan.enough_bytes), scan.of_groups ? "1" : "0"});
}

ScanResult read_scan_result(const RedisReply& reply) {
  const std::vector<RedisReply>& fields = reply.items;
  if (fields.size() < 3) return {};
  ScanResult scan_result{.has_more = fields[2].text == "1", .floor = fields[0].number(), .head = fields[1].number()};
  for (size_t index = 3; index < fields.size(); ++index) {
    const std::vector<RedisReply>& row = fields[index].items;
    if (row.empty()) continue;
    ScanRow& scan_row = scan_result.found.emplace_back(ScanRow{row.front().number()});
    for (size_t part = 1; part < row.size(); ++part) scan_row.texts.push_back(row[part].text);
  }
  return scan_result;
}

StoredEntry read_entry(const RedisReply& row) {
  const std::vector<RedisReply>& fields = row.items;
  return {.seq = fields.at(0).number(),
          .app = fields.at(1).text,
          .subject = parse_integer(fields.at(2).text),
          .part = fields.at(3).text,
          .event_of = fields.at(4).text,
          .made = links_in_words(fields.at(5).text),
          .removed = links_in_words(fields.at(6).text),
          .text = fields.at(7).text};
}

void add_arguments(const StoredEntry& entry, RedisCommand& adopt) {
  adopt.insert(adopt.end(), {cat(entry.seq), std::string(entry.app), entry.subject ? cat(*entry.subject) : "",
                             std::string(entry.part), std::string(entry.event_of), words_for(entry.made),
                             words_for(entry.removed), std::string(entry.text)});
}

}  // namespace fleet::store
