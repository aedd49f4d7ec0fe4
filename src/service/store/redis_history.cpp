#include "service/store/redis_history.h"

#include "service/store/tags.h"

namespace fleet::store {

namespace {

std::string word_for(std::string_view app, std::string_view tag) {
  return tag.empty() ? "" : cat(number_of_tag(app, tag));
}

Seq seq_in(const RedisReply& reply) { return parse_integer(reply.text).value_or(0); }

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
                           cat(scan.enough_bytes), scan.of_dossiers ? "1" : "0"});
}

Findings read_findings(const RedisReply& reply) {
  const std::vector<RedisReply>& fields = reply.items;
  if (fields.size() < 3) return {};
  Findings findings{.has_more = fields[2].text == "1", .floor = seq_in(fields[0]), .head = seq_in(fields[1])};
  for (size_t index = 3; index < fields.size(); ++index) {
    const std::vector<RedisReply>& row = fields[index].items;
    if (row.empty()) continue;
    Finding& finding = findings.found.emplace_back(Finding{seq_in(row.front())});
    for (size_t part = 1; part < row.size(); ++part) finding.texts.push_back(row[part].text);
  }
  return findings;
}

}  // namespace fleet::store
