#include "service/store/redis_history.h"

#include "service/store/tags.h"

namespace fleet::store {

namespace {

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
    links.push_back(
        {parse_integer(word.substr(0, space)).value_or(0), parse_integer(word.substr(space + 1)).value_or(0)});
  }
  return links;
}

}  // namespace

void add_arguments(Entry entry, RedisConnection::Command& commit) {
  const std::string& app = entry.app;
  std::string tags;
  for (const std::string& tag : entry.tags) tags += word_for(app, tag) + " ";
  commit.insert(commit.end(), {app, std::move(entry.text), word_for(app, entry.is_event ? kEventTag : ""),
                               word_for(app, entry.subject), entry.part, entry.unless, word_for(app, entry.untag), tags,
                               cat(kMaxParts)});
}

void add_arguments(const Scan& scan, RedisConnection::Command& find) {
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

void add_arguments(const StoredEntry& entry, RedisConnection::Command& adopt) {
  adopt.insert(adopt.end(), {cat(entry.seq), std::string(entry.app), entry.subject ? cat(*entry.subject) : "",
                             std::string(entry.part), std::string(entry.event_of), words_for(entry.made),
                             words_for(entry.removed), std::string(entry.text)});
}

}  // namespace fleet::store
