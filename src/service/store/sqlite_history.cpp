#include "service/store/sqlite_history.h"

#include <algorithm>

#include "service/store/tags.h"

namespace fleet::store {

namespace {

// An entry lists the marks that it has made, and the one that it has removed, as pairs of 64-bit numbers.
constexpr auto kHistorySchema = R"(
  CREATE TABLE entries (seq INTEGER PRIMARY KEY, subject INTEGER, is_first INTEGER NOT NULL, part TEXT NOT NULL,
                        event_of TEXT NOT NULL, made BLOB NOT NULL, removed BLOB NOT NULL, text TEXT NOT NULL);
  CREATE TABLE marks (tag INTEGER, seq INTEGER, PRIMARY KEY (tag, seq)) WITHOUT ROWID;
  CREATE TABLE floors (app TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE history (born INTEGER NOT NULL, head INTEGER NOT NULL, bytes INTEGER NOT NULL, marked_through INTEGER NOT NULL);)";

int64_t cost_of(std::string_view text, size_t marks) { return static_cast<int64_t>(64 + text.size() + (48 * marks)); }

std::vector<Mark> marks_in(std::string_view blob) {
  std::vector<Mark> marks(blob.size() / sizeof(Mark));
  std::ranges::copy(std::as_bytes(std::span(blob)).first(marks.size() * sizeof(Mark)),
                    std::as_writable_bytes(std::span(marks)).begin());
  return marks;
}

}  // namespace

void SqliteHistory::open(Time now) {
  if (!Statement(database_, "SELECT born FROM history")) {
    const std::string sql = cat("BEGIN;", kHistorySchema, "INSERT INTO history VALUES (", seq_at(now), ", ",
                                seq_at(now), ", 0, 0); COMMIT");
    if (sqlite3_exec(database_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
      sqlite3_exec(database_, "ROLLBACK", nullptr, nullptr, nullptr);
      return;
    }
  }
  insert_ = {database_, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)"};
  entry_ = {database_, "SELECT subject, part, made, text, is_first FROM entries WHERE seq = ?"};
  oldest_ = {database_, "SELECT seq, event_of, made, text FROM entries ORDER BY seq"};
  delete_ = {database_, "DELETE FROM entries WHERE seq <= ?"};
  floor_ = {database_, "SELECT seq FROM floors WHERE app = ?"};
  set_floor_ = {database_, "INSERT OR REPLACE INTO floors VALUES (?, ?)"};
  set_totals_ = {database_, "UPDATE history SET head = ?, bytes = ?, marked_through = ?"};
  load();
}

void SqliteHistory::load() {
  marks_.reset();
  Statement(database_, "SELECT born, head, bytes, marked_through FROM history").each([this](const Statement& row) {
    born_ = row.number(0);
    head_ = row.number(1);
    bytes_ = row.number(2);
    marks_.emplace(database_, row.number(3), head_);
    return false;
  });
  const auto replay = [this](const Statement& row) {
    for (const Mark& mark : marks_in(row.text(0))) marks_->add(mark);
    for (const Mark& mark : marks_in(row.text(1))) marks_->forget(mark);
    return true;
  };
  if (marks_ && !Statement(database_, "SELECT made, removed FROM entries WHERE seq > ? ORDER BY seq")
                     .with(marks_->written_through())
                     .each(replay)) {
    marks_.reset();
  }
}

bool SqliteHistory::before_commit() {
  return !is_dirty_ || (marks_->write_some(head_) && set_totals_.with(head_, bytes_, marks_->written_through()).run());
}

void SqliteHistory::rolled_back() {
  if (std::exchange(is_dirty_, false)) load();
}

std::optional<SqliteHistory::Dossier> SqliteHistory::dossier_for(const Entry& entry, int64_t subject) const {
  // One that has just begun is all in memory, which spares a page of the index.
  if (auto recent = dossier_of(marks_->newest_of(subject), entry); recent && recent->is_whole) return recent;
  const auto parts = parts_of(subject);
  return parts ? dossier_of(*parts, entry) : std::nullopt;
}

std::optional<SqliteHistory::Dossier> SqliteHistory::dossier_of(const std::vector<Seq>& parts,
                                                                const Entry& entry) const {
  Dossier dossier{.rules_it_out = parts.size() >= kMaxParts && entry.tags.empty()};
  for (const Seq part : parts) {
    dossier.first = std::min(dossier.first, part);
    const auto take = [&](const Statement& row) {
      dossier.rules_it_out |= row.text(1) == entry.part || row.text(1) == entry.unless;
      dossier.is_whole |= row.number(4) != 0;
      const std::vector<Mark> made = marks_in(row.text(2));
      dossier.marks.insert(dossier.marks.end(), made.begin(), made.end());
      return false;
    };
    if (!entry_.with(part).each(take)) return std::nullopt;
  }
  std::ranges::sort(dossier.marks);
  return dossier;
}

bool SqliteHistory::append(const Entry& entry, Time now) {
  if (!is_open()) return false;
  const auto subject = entry.subject.empty() ? std::nullopt : std::optional(number_of_tag(entry.app, entry.subject));
  const auto dossier = subject ? dossier_for(entry, *subject) : Dossier();
  if (!dossier || dossier->rules_it_out) return dossier.has_value();

  is_dirty_ = true;
  head_ = std::max(seq_at(now), head_ + 1);
  const Seq first = std::min(dossier->first, head_);
  std::vector<Mark> made;
  made.reserve(2 + entry.tags.size());
  if (entry.is_event) made.push_back({number_of_tag(entry.app, kEventTag), head_});
  if (subject) made.push_back({*subject, head_});
  for (const std::string& tag : entry.tags) {
    if (const Mark mark{number_of_tag(entry.app, tag), first}; !std::ranges::binary_search(dossier->marks, mark)) {
      made.push_back(mark);
    }
  }
  for (const Mark& mark : made) marks_->add(mark);
  bytes_ += cost_of(entry.text, made.size());

  std::vector<Mark> removed;
  if (!entry.untag.empty() &&
      !marks_->remove(removed.emplace_back(Mark{number_of_tag(entry.app, entry.untag), first}))) {
    return false;
  }
  return insert_
      .with(head_, subject, int64_t{first == head_ ? 1 : 0}, entry.part, entry.is_event ? entry.app : "",
            std::as_bytes(std::span(made)), std::as_bytes(std::span(removed)), entry.text)
      .run();
}

bool SqliteHistory::is_over(const Retention& retention, Time now) const {
  return is_open() && (std::cmp_greater(bytes_, retention.bytes) ||
                       oldest_.first_number().value_or(kLastSeq) < seq_at(now - retention.age));
}

bool SqliteHistory::trim(const Retention& retention, Time now, size_t most_pages) {
  is_dirty_ = true;
  bool ok = true;
  Seq last = 0;
  size_t pages = 0;
  const bool was_read = oldest_.each([&](const Statement& row) {
    if (std::cmp_less_equal(bytes_, retention.bytes) && row.number(0) >= seq_at(now - retention.age)) return false;
    last = row.number(0);
    const std::vector<Mark> made = marks_in(row.text(2));
    ok = std::ranges::all_of(made, [this](const Mark& mark) { return marks_->remove(mark); }) &&
         (row.text(1).empty() || set_floor_.with(std::string(row.text(1)), last).run());
    bytes_ -= cost_of(row.text(3), made.size());
    pages += 1 + made.size();  // Each mark may be on a page of its own.
    return ok && pages < most_pages;
  });

  return was_read && ok && delete_.with(last).run();
}

bool SqliteHistory::add_texts(Finding& finding, bool of_dossier) const {
  std::optional<int64_t> subject;
  const auto take = [&](const Statement& row) {
    subject = row.number(0);
    finding.texts.emplace_back(row.text(3));
    return false;
  };
  if (!entry_.with(finding.seq).each(take)) return false;
  if (!of_dossier || !subject) return true;
  const auto parts = parts_of(*subject);
  return parts &&
         std::ranges::all_of(*parts, [&](Seq part) { return part <= finding.seq || entry_.with(part).each(take); });
}

Result<Findings> SqliteHistory::scan(const Scan& scan) const {
  const Error unreadable{"the history cannot be read; try again", "store_unavailable"};
  const auto marked = marks_ ? marks_->find(number_of_tag(scan.app, scan.tag), scan.after, scan.before, scan.limit + 1,
                                            scan.of_dossiers)
                             : std::nullopt;
  if (!marked) return unreadable;
  Findings findings{.floor = floor_.with(scan.app).first_number().value_or(born_), .head = head_};
  size_t bytes = 0;
  for (const Seq seq : *marked) {
    findings.has_more = findings.found.size() == scan.limit || bytes >= scan.enough_bytes;
    if (findings.has_more) break;
    if (!add_texts(findings.found.emplace_back(Finding{seq}), scan.of_dossiers)) return unreadable;
    for (const std::string& text : findings.found.back().texts) bytes += text.size();
  }
  return findings;
}

}  // namespace fleet::store
