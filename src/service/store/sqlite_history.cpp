#include "service/store/sqlite_history.h"

#include "service/store/tags.h"

namespace fleet::store {

namespace {

// An entry lists the marks that it has made, as "TAG:SEQ " each, so that they go with it.
constexpr auto kHistorySchema = R"(
  CREATE TABLE entries (seq INTEGER PRIMARY KEY, subject INTEGER, part TEXT NOT NULL, event_of TEXT NOT NULL,
                        marks TEXT NOT NULL, text TEXT NOT NULL);
  CREATE TABLE marks (tag INTEGER, seq INTEGER, PRIMARY KEY (tag, seq)) WITHOUT ROWID;
  CREATE TABLE floors (app TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE history (born INTEGER NOT NULL, head INTEGER NOT NULL, bytes INTEGER NOT NULL);)";

// A mark takes about as much in its index as in that list.
int64_t cost_of(std::string_view text, std::string_view marks) {
  return 64 + std::ssize(text) + (2 * std::ssize(marks));
}

}  // namespace

bool SqliteHistory::open(Time now) {
  if (!Statement(database_, "SELECT born FROM history")) {
    const std::string sql = cat("SAVEPOINT history;", kHistorySchema, "INSERT INTO history VALUES (", seq_at(now), ", ",
                                seq_at(now), ", 0); RELEASE history");
    if (sqlite3_exec(database_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
      sqlite3_exec(database_, "ROLLBACK", nullptr, nullptr, nullptr);
      return false;
    }
  }
  const auto marked = [this](std::string_view columns, std::string_view rest) {
    return Statement(
        database_, cat("SELECT ", columns, " FROM marks CROSS JOIN entries USING (seq) WHERE tag = ? ", rest).c_str());
  };
  insert_ = {database_, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)"};
  mark_ = {database_, "INSERT OR IGNORE INTO marks VALUES (?, ?)"};
  unmark_ = {database_, "DELETE FROM marks WHERE tag = ? AND seq = ?"};
  parts_ = marked("marks.seq, part", "ORDER BY marks.seq");
  texts_ = marked("text", "ORDER BY marks.seq");
  oldest_first_ = marked("marks.seq, text", "AND marks.seq > ? AND marks.seq < ? ORDER BY marks.seq");
  newest_first_ = marked("marks.seq, subject", "AND marks.seq > ? AND marks.seq < ? ORDER BY marks.seq DESC");
  oldest_ = {database_, "SELECT seq, event_of, marks, text FROM entries ORDER BY seq"};
  delete_ = {database_, "DELETE FROM entries WHERE seq <= ?"};
  floor_ = {database_, "SELECT seq FROM floors WHERE app = ?"};
  set_floor_ = {database_, "INSERT OR REPLACE INTO floors VALUES (?, ?)"};
  set_totals_ = {database_, "UPDATE history SET head = ?, bytes = ?"};
  reload_totals();
  return is_open_ = true;
}

void SqliteHistory::reload_totals() {
  Statement(database_, "SELECT born, head, bytes FROM history").each([this](const Statement& row) {
    totals_ = saved_ = {row.number(0), row.number(1), row.number(2)};
    return false;
  });
}

bool SqliteHistory::save_totals() {
  return std::exchange(saved_, totals_) == totals_ || set_totals_.with(totals_.head, totals_.bytes).run();
}

bool SqliteHistory::append(const Entry& entry, Time now) {
  if (!is_open_) return false;
  const Seq seq = std::max(seq_at(now), totals_.head + 1);
  Seq first = seq;
  std::optional<int64_t> subject;
  if (!entry.subject.empty()) {
    subject = number_of_tag(entry.app, entry.subject);
    size_t parts = 0;
    bool is_left_out = false;
    const bool was_read = parts_.with(subject).each([&](const Statement& row) {
      first = std::min(first, row.number(0));
      is_left_out =
          row.text(1) == entry.part || row.text(1) == entry.unless || (++parts >= kMaxParts && entry.tags.empty());
      return !is_left_out;
    });
    if (!was_read || is_left_out) return was_read;
  }

  bool ok = entry.untag.empty() || unmark_.with(number_of_tag(entry.app, entry.untag), first).run();
  std::string marks;
  const auto mark = [&](int64_t tag, Seq at) {
    ok = ok && mark_.with(tag, at).run();
    if (sqlite3_changes(database_) > 0) marks += cat(tag, ":", at, " ");
  };
  if (entry.is_event) mark(number_of_tag(entry.app, kEventTag), seq);
  if (subject) mark(*subject, seq);
  for (const std::string& tag : entry.tags) mark(number_of_tag(entry.app, tag), first);
  totals_.head = seq;
  totals_.bytes += cost_of(entry.text, marks);
  return ok && insert_.with(seq, subject, entry.part, entry.is_event ? entry.app : "", marks, entry.text).run();
}

bool SqliteHistory::is_over(const Retention& retention, Time now) const {
  return is_open_ && (std::cmp_greater(totals_.bytes, retention.bytes) ||
                      oldest_.first_number().value_or(kLastSeq) < seq_at(now - retention.age));
}

bool SqliteHistory::unmark(std::string_view marks) const {
  bool ok = true;
  for (const std::string_view mark : split(marks, ' ')) {
    const auto tag = parse_integer(mark.substr(0, mark.find(':')));
    ok = ok && (!tag || unmark_.with(tag, parse_integer(mark.substr(mark.find(':') + 1))).run());
  }
  return ok;
}

bool SqliteHistory::trim(const Retention& retention, Time now, size_t most_pages) {
  constexpr size_t kLeastMarkBytes = 32;
  bool ok = true;
  Seq last = 0;
  size_t pages = 0;
  const bool was_read = oldest_.each([&](const Statement& row) {
    if (std::cmp_less_equal(totals_.bytes, retention.bytes) && row.number(0) >= seq_at(now - retention.age))
      return false;
    last = row.number(0);
    ok = unmark(row.text(2)) && (row.text(1).empty() || set_floor_.with(std::string(row.text(1)), last).run());
    totals_.bytes -= cost_of(row.text(3), row.text(2));
    pages += 1 + (row.text(2).size() / kLeastMarkBytes);  // Each mark may be on a page of its own.
    return ok && pages < most_pages;
  });
  return was_read && ok && delete_.with(last).run();
}

Result<Findings> SqliteHistory::scan(const Scan& scan) const {
  const Error unreadable{"the history cannot be read; try again", "store_unavailable"};
  if (!is_open_) return unreadable;
  Findings findings{.floor = floor_.with(scan.app).first_number().value_or(totals_.born), .head = totals_.head};
  size_t bytes = 0;
  const auto take = [&](std::string_view text) {
    bytes += findings.found.back().texts.emplace_back(text).size();
    return true;
  };
  bool ok = true;
  const Statement& rows = scan.of_dossiers ? newest_first_ : oldest_first_;
  const bool was_read =
      rows.with(number_of_tag(scan.app, scan.tag), scan.after, scan.before).each([&](const Statement& row) {
        findings.has_more = findings.found.size() >= scan.limit || bytes >= Scan::kMaxBytes;
        if (findings.has_more) return false;
        findings.found.push_back({row.number(0)});
        if (!scan.of_dossiers) return take(row.text(1));
        return ok = texts_.with(row.number(1)).each([&](const Statement& part) { return take(part.text(0)); });
      });
  return was_read && ok ? Result<Findings>(std::move(findings)) : unreadable;
}

}  // namespace fleet::store
